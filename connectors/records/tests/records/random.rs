//! Seeded choices of values, projections and damage.

use arrow::datatypes::{DataType, Field, Fields};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub(crate) struct Random(TestRng);

impl Random {
    pub(crate) fn new(seed: u8) -> Self {
        // Shown only if the test fails.
        println!("seed {seed}");
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
    }

    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound)
    }

    pub(crate) fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub(crate) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub(crate) fn several<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.below(most + 1)).map(|_| make(self)).collect()
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|index| items.swap(index, self.below(index + 1)));
    }

    /// Of either sign, and of any length up to `bits`.
    pub(crate) fn integer(&mut self, bits: usize) -> i64 {
        self.0.random::<i64>() >> (63 - self.below(bits))
    }

    pub(crate) fn double(&mut self) -> f64 {
        self.integer(64) as f64 / 10_f64.powi(self.below(20) as i32)
    }

    pub(crate) fn byte(&mut self) -> u8 {
        self.0.random()
    }

    pub(crate) fn text(&mut self) -> String {
        let characters = ['a', 'Z', '7', ' ', '"', '\\', '/', '\n', '\u{1}', 'é', '語', '🪿'];
        self.several(12, |random| random.pick(&characters)).into_iter().collect()
    }

    /// Some of the fields, in any order, and so on at every depth.
    pub(crate) fn projection(&mut self, all: &Fields) -> Fields {
        let mut kept: Vec<_> = all.iter().filter(|_| !self.one_in(3)).collect();
        self.shuffle(&mut kept);
        kept.into_iter().map(|field| self.prune(field)).collect()
    }

    fn prune(&mut self, field: &Field) -> Field {
        field.clone().with_data_type(match field.data_type() {
            DataType::Struct(fields) => DataType::Struct(self.projection(fields)),
            DataType::List(item) => DataType::List(self.prune(item).into()),
            DataType::Map(entries, sorted) => {
                let DataType::Struct(entry) = entries.data_type() else { panic!("entries are structs") };
                let entry: Vec<_> = entry.iter().map(|field| self.prune(field)).collect();
                DataType::Map(Field::new_struct(entries.name(), entry, false).into(), *sorted)
            }
            other => other.clone(),
        })
    }

    pub(crate) fn mutate(&mut self, message: &[u8]) -> Vec<u8> {
        let mut message = message.to_vec();
        for _ in 0..=self.below(2) {
            let at = self.below(message.len() + 1);
            let byte =
                if self.one_in(2) { self.byte() } else { self.pick(b"\0\x01\x02\x7f\xff\"\\,:[]{}-.0e") };
            match self.below(6) {
                0 => message.truncate(at),
                1 if at < message.len() => drop(message.remove(at)),
                2..5 if at < message.len() => message[at] = byte,
                _ => message.insert(at, byte),
            }
        }
        message
    }
}

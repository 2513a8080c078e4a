//! Which columns of a table fit a terminal, and how wide each is drawn.

/// Text is cut down to this before any column is left out.
const NARROWEST_TEXT: usize = 12;
/// A blank on each side of a cell, and the rule after it.
const MARGIN: usize = 3;

/// What a column has needed so far.
pub(super) struct Need {
    pub(super) heading: usize,
    pub(super) values: usize,
    pub(super) is_numeric: bool,
}

impl Need {
    fn most(&self) -> usize {
        self.heading.max(self.values).max(1)
    }

    /// Part of a number would pass for a smaller one, so it is shown whole or not at all.
    fn least(&self) -> usize {
        let readable = self.most().min(NARROWEST_TEXT);
        if self.is_numeric { readable.max(self.values) } else { readable }
    }
}

/// The widths of the leading columns. If those are not all, there is room for one more, of width 1.
pub(super) fn fit(needs: &[Need], screen: Option<usize>) -> Vec<usize> {
    let Some(screen) = screen else { return needs.iter().map(Need::most).collect() };
    let total = |widths: &[usize]| {
        let elision = if widths.len() < needs.len() { 1 + MARGIN } else { 0 };
        1 + widths.iter().map(|width| width + MARGIN).sum::<usize>() + elision
    };

    let mut widths: Vec<usize> = needs.iter().map(Need::least).collect();
    while widths.len() > 1 && total(&widths) > screen {
        widths.pop();
    }
    let excess = total(&widths).saturating_sub(screen);
    if let [only] = widths.as_mut_slice() {
        *only = only.saturating_sub(excess).max(1);
    }
    // What is left goes to the narrowest columns first, so that as few as possible are cut.
    for _ in total(&widths)..screen {
        let wanting = widths.iter_mut().zip(needs).filter(|(width, need)| **width < need.most());
        let Some(narrowest) = wanting.map(|(width, _)| width).min() else { break };
        *narrowest += 1;
    }
    widths
}

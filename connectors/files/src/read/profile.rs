//! What the footers of a few files say of all the rows of a scan.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::datatypes::Field;
use datafusion::common::ScalarValue;
use futures::future::try_join_all;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use skein_api::{ColumnProfile, Profile, ReadContext, Result};
use skein_proto::files as proto;

use super::convert::Source;
use super::fetch::load_footer;
use super::resolve::Resolution;
use super::{FileReader, footer, in_file};
use crate::{DataFile, Format};

const MOST_FOOTERS: usize = 8;
/// For formats whose rows cannot be counted without reading them.
const BYTES_IN_A_ROW: f64 = 100.0;

pub(super) async fn of(
    files: &FileReader,
    mut splits: Vec<proto::Split>,
    context: &ReadContext,
) -> Result<Profile> {
    splits.retain(|split| split.start == 0);
    let bytes: f64 = splits.iter().map(|split| split.size as f64).sum();
    if files.recipe.layout.as_ref().is_some_and(|layout| layout.format != Format::Parquet) {
        return Ok(Profile { rows: bytes / BYTES_IN_A_ROW, columns: Vec::new() });
    }
    // With the first file and the last, which hold the extremes of whatever grows with time.
    let count = splits.len().min(MOST_FOOTERS);
    let chosen = (0..count).map(|nth| &splits[nth * (splits.len() - 1) / (count - 1).max(1)]);
    let samples = chosen.map(|split| in_file(&split.location, Sample::of(split, files, context)));
    let samples = try_join_all(samples).await?;

    let scale = bytes / samples.iter().map(|sample| sample.bytes).sum::<f64>().max(1.0);
    let rows =
        samples.iter().map(|sample| sample.footer.file_metadata().num_rows() as f64).sum::<f64>() * scale;
    let column = |(position, field): (usize, &Arc<Field>)| {
        let parts: Option<Vec<_>> = samples.iter().map(|sample| sample.column(position, field)).collect();
        parts.map(|parts| combine(parts.concat(), rows)).unwrap_or_default()
    };
    Ok(Profile { rows, columns: context.schema.fields().iter().enumerate().map(column).collect() })
}

struct Sample {
    bytes: f64,
    footer: Arc<ParquetMetaData>,
    resolution: Resolution,
}

/// One column of one row group.
#[derive(Clone)]
struct Part {
    rows: f64,
    distinct: f64,
    bounds: Option<(ScalarValue, ScalarValue)>,
}

impl Sample {
    async fn of(split: &proto::Split, files: &FileReader, context: &ReadContext) -> Result<Self> {
        let file = DataFile {
            location: split.location.clone(),
            size: split.size,
            stamp: split.stamp,
            ..DataFile::default()
        };
        let footer = load_footer(&file, files.storage.as_ref(), &context.task).await?;
        let resolution =
            Resolution::new(&context.schema, &files.recipe, footer::stored_fields(&footer)?, split)?;
        Ok(Self { bytes: split.size as f64, footer, resolution })
    }

    fn column(&self, position: usize, field: &Field) -> Option<Vec<Part>> {
        let (about, groups) = (self.footer.file_metadata(), self.footer.row_groups());
        let name = match self.resolution.sources.get(position)? {
            Source::Stored(name, _) => name,
            Source::Constant(value) => {
                let bounds = (!value.is_null()).then(|| (value.clone(), value.clone()));
                return Some(vec![Part { rows: about.num_rows() as f64, distinct: 1.0, bounds }]);
            }
        };
        let converter =
            StatisticsConverter::try_new(name, &self.resolution.file_schema, about.schema_descr()).ok()?;
        let (least, greatest) =
            (converter.row_group_mins(groups).ok()?, converter.row_group_maxes(groups).ok()?);
        let part = |index: usize| {
            let bound = |bounds| {
                let bound = ScalarValue::try_from_array(bounds, index).ok()?.cast_to(field.data_type()).ok();
                bound.filter(|bound| !bound.is_null())
            };
            let chunk = groups[index].columns().get(converter.parquet_column_index()?)?;
            let bounds = bound(&least).zip(bound(&greatest));
            Some(Part { rows: chunk.num_values() as f64, distinct: distinct_in(chunk), bounds })
        };
        (0..groups.len()).map(part).collect()
    }
}

/// Few writers count them. But a dictionary's size, and the width of its indexes, both tell of it.
fn distinct_in(chunk: &ColumnChunkMetaData) -> f64 {
    let (rows, statistics) = (chunk.num_values().max(1) as f64, chunk.statistics());
    if let Some(count) = statistics.and_then(|statistics| statistics.distinct_count_opt()) {
        return count as f64;
    }
    let Some(dictionary) = chunk.dictionary_page_offset().filter(|offset| *offset > 0) else { return rows };
    let width = match chunk.column_type() {
        PhysicalType::BYTE_ARRAY => {
            let bounds = statistics.into_iter().flat_map(|its| [its.min_bytes_opt(), its.max_bytes_opt()]);
            4.0 + bounds.flatten().map(<[u8]>::len).sum::<usize>() as f64 / 2.0
        }
        PhysicalType::INT32 | PhysicalType::FLOAT => 4.0,
        _ => 8.0,
    };
    let bytes = chunk.uncompressed_size() as f64;
    // The dictionary's size is known only as it is compressed, and runs of one index take no room.
    let by_size = chunk.data_page_offset().saturating_sub(dictionary) as f64 / width;
    let by_width = (bytes * 8.0 / rows).exp2();
    by_size.max(by_width).min(bytes / width).min(rows).max(1.0)
}

fn combine(parts: Vec<Part>, rows: f64) -> ColumnProfile {
    let sum = |of: fn(&Part) -> f64| parts.iter().map(of).sum::<f64>();
    let share = sum(|part| part.distinct) / sum(|part| part.rows).max(1.0);
    let most = parts.iter().map(|part| part.distinct).fold(1.0, f64::max);

    let order = |one: &ScalarValue, other: &ScalarValue| one.partial_cmp(other).unwrap_or(Ordering::Equal);
    let mut ranges = Vec::from_iter(parts.into_iter().filter_map(|part| part.bounds));
    ranges.sort_by(|one, other| order(&one.0, &other.0));
    let are_apart = ranges.windows(2).all(|pair| order(&pair[0].1, &pair[1].0).is_le());
    let greatest = ranges.iter().map(|(_, greatest)| greatest).max_by(|one, other| order(one, other));
    ColumnProfile {
        // Values that repeat within each part are most likely the same ones in all.
        distinct: Some(if are_apart || share > 0.5 { share * rows } else { most }),
        bounds: ranges.first().map(|(least, _)| least.clone()).zip(greatest.cloned()),
    }
}

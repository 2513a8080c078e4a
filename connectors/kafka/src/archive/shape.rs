//! Giving a table every field of the records that are about to be archived. A field that it lacked
//! would be lost with them.

use skein_api::{ArchiveRequest, Error, Result};
use skein_records::{Format, JsonInference, StructPolicy};

use crate::catalog::KafkaCatalog;
use crate::history::{Link, Past, Seam, covers, merged, require_cover, value_fields};
use crate::learn::{Learner, refuse_reserved};
use crate::narrow::total_span;
use crate::options::{Decoding, TableOptions};
use crate::sample::fold_values;
use crate::shape::TopicShape;

/// `None` if the table has no definition, and there is not yet a value to go by.
pub(super) async fn widened(
    catalog: &KafkaCatalog,
    link: &Link,
    options: &TableOptions,
    request: &ArchiveRequest,
    seam: &Seam,
) -> Result<Option<TopicShape>> {
    let (_, known) = catalog.resolve(&request.table).await?;
    let is_first_guess = options.is_discovered && seam.history.table.is_none();
    let value = match (&known.value, &options.value) {
        (Format::Binary, _) if is_first_guess && !has_value(link, seam).await? => return Ok(None),
        _ if total_span(&seam.live) == 0 => return Ok(Some(known)),
        (Format::Registered(_), Decoding::Subject(_)) => {
            newer_schema(link, &known.value, Learner::new(&link.services, options, None).value().await?)?
        }
        (
            Format::Json(_) | Format::ConnectJson { .. },
            Decoding::Json { declared: None } | Decoding::Detected(_),
        ) => {
            let past = Past::of(link, seam.history.table.clone())?;
            let known = past
                .and_then(|past| past.json(Some(&known.value)))
                .filter(|_| is_behind(&known.value, seam))
                .unwrap_or(known.value);
            with_every_key(link, seam, known).await?
        }
        _ => return Ok(Some(known)),
    };
    Ok(Some(TopicShape::new(refuse_reserved(&link.topic, value)?, known.key)))
}

/// Whether another server has archived fields that a format lacks.
pub(super) fn is_behind(format: &Format, seam: &Seam) -> bool {
    seam.history.table.as_ref().is_some_and(|table| !covers(format, &value_fields(&table.schema())))
}

async fn has_value(link: &Link, seam: &Seam) -> Result<bool> {
    fold_values(&link.services.cluster, &link.topic, seam.live.clone(), false, |seen, _| *seen = true).await
}

async fn with_every_key(link: &Link, seam: &Seam, known: Format) -> Result<Format> {
    let (Format::Json(columns) | Format::ConnectJson { columns, .. }) = &known else { return Ok(known) };
    let (start, observe) =
        (JsonInference::starting_from(columns), |so_far: &mut JsonInference, value: &[u8]| {
            _ = so_far.observe(value)
        });
    let inference =
        fold_values(&link.services.cluster, &link.topic, seam.live.clone(), start, observe).await?;
    if inference.has_left_out_keys() {
        return Err(Error::limit_exceeded(format!("the records of topic {:?} have too many keys to archive", link.topic))
            .with_hint("Declare the columns to keep. To keep all, archive a table with value_decode_mode = 'string' and another iceberg_table."));
    }
    Ok(inference.format(StructPolicy::Compound).map_or_else(|| known.clone(), |seen| merged(columns, &seen)))
}

fn newer_schema(link: &Link, known: &Format, newest: Format) -> Result<Format> {
    let Err(misfit) = require_cover(&newest, &known.columns()?.fields) else { return Ok(newest) };
    if covers(known, &newest.columns()?.fields) && known.meaning()?.can_read(&newest.meaning()?) {
        return Ok(known.clone());
    }
    Err(misfit.context(format!("the newest schema of topic {:?} does not fit its history", link.topic)).with_hint(
        "Set schema_lookup_policy = 'SCHEMA_ID', which keeps the fields of every version, and run REFRESH. If the \
         versions cannot be merged, start another history with the option iceberg_table.",
    ))
}

/// Another table of the same history would read the columns that this one lacks as NULL.
pub(super) fn refuse_wider_sibling(
    catalog: &KafkaCatalog,
    link: &Link,
    request: &ArchiveRequest,
    own: &Format,
) -> Result<()> {
    let own_columns = own.columns()?.fields;
    for (path, sibling) in &request.siblings {
        if catalog.link(&TableOptions::of(&sibling.registration)?).is_none_or(|its| its.path != link.path) {
            continue;
        }
        let other = TopicShape::decode(&sibling.shape.0)?.value;
        if covers(&other, &own_columns) && !covers(own, &other.columns()?.fields) {
            return Err(Error::invalid(format!(
                "table {:?} has the same history, and columns that this one lacks",
                path.name
            ))
            .with_hint("Archive that table, or give one of them an iceberg_table of its own."));
        }
    }
    Ok(())
}

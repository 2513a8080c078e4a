//! Giving a table every field of the records that are about to be archived. A field that it lacked
//! would be lost with them.

use skein_api::{ArchiveRequest, Error, Result, Shape};
use skein_records::{Format, JsonInference, StructPolicy};

use crate::catalog::KafkaCatalog;
use crate::history::{Link, Seam, covers, merged};
use crate::learn::{Learner, refuse_reserved};
use crate::narrow::total_span;
use crate::options::{Decoding, TableOptions};
use crate::sample;
use crate::shape::TopicShape;

/// Stores it too, if the table is defined. `None` if there are neither records nor columns to go by.
pub(super) async fn widened(
    catalog: &KafkaCatalog,
    link: &Link,
    options: &TableOptions,
    request: &ArchiveRequest,
    seam: &Seam,
) -> Result<Option<TopicShape>> {
    let is_idle = total_span(&seam.live) == 0;
    if is_idle && options.is_discovered && seam.history.table.is_none() {
        return Ok(None);
    }
    let (_, known) = catalog.resolve(&request.table).await?;
    let value = match (&known.value, &options.value) {
        _ if is_idle => return Ok(Some(known)),
        (Format::Registered(_), Decoding::Subject(_)) => {
            newer_schema(link, &known.value, Learner::new(&link.services, options, None).value().await?)?
        }
        (
            Format::Json(columns) | Format::ConnectJson { columns, .. },
            Decoding::Json { declared: None } | Decoding::Detected(_),
        ) => {
            let observe = |inference: &mut JsonInference, value: &[u8]| _ = inference.observe(value);
            let inference =
                sample::fold_values(&link.services.cluster, &link.topic, seam.live.clone(), observe).await?;
            inference
                .format(StructPolicy::Compound)
                .map_or(known.value.clone(), |seen| merged(columns, &seen))
        }
        _ => return Ok(Some(known)),
    };
    let is_news = value != known.value;
    let shape = TopicShape::new(refuse_reserved(&link.topic, value)?, known.key);
    if let Some(shapes) = request.shapes.as_ref().filter(|_| is_news) {
        shapes.replace(Shape(shape.encode()?)).await?;
    }
    Ok(Some(shape))
}

fn newer_schema(link: &Link, known: &Format, newest: Format) -> Result<Format> {
    if covers(&newest, known)? {
        return Ok(newest);
    }
    if covers(known, &newest)? {
        return Ok(known.clone());
    }
    Err(Error::invalid(format!("could not archive topic {:?}", link.topic))
        .with_detail("Its newest schema has fields that the table lacks, and lacks or narrows some that it has.")
        .with_hint("Set schema_lookup_policy = 'SCHEMA_ID', which keeps the fields of every version, and run REFRESH."))
}

//! A topic and its Iceberg table, read as one table.
//!
//! ```text
//!             highest   next
//! history  ======|        :
//! topic          |--------:==================|
//!            log start                      end
//! ```
//!
//! `boundary` finds `highest` and `next` for each partition, and `seam` makes sure that the topic
//! still holds all that follows. `layout` says how the table's columns become the topic's.

mod boundary;
mod composite;
mod convert;
mod filters;
mod layout;
mod matching;
mod offsets;
mod past;
mod pinned;
mod proxy;
mod reader;
mod seam;
mod types;
mod used;

use std::sync::Arc;

use skein_api::{Archives, Error, Result, TablePath};

pub(crate) use self::boundary::{Boundary, History};
pub(crate) use self::convert::{Conversion, all_null, as_struct, pair};
pub(crate) use self::layout::{Layout, covers, require_cover, value_fields};
pub(crate) use self::offsets::{Highest, KnownHighest, coordinates, raise};
pub(crate) use self::past::{Past, merged};
pub(crate) use self::pinned::{pin, pin_like};
pub(crate) use self::proxy::Proxy;
pub(crate) use self::reader::LinkedReader;
pub(crate) use self::seam::{OnGap, Seam};
pub(crate) use self::types::{generation_name, generation_of, is_stored_as, stored_fields, stored_type};
use crate::connector::Services;
use crate::options::TableOptions;

/// What a catalog knows of its lake, whether or not it is linked to one.
#[derive(Default)]
pub(crate) struct LakeSettings {
    pub(crate) namespace: Vec<String>,
    pub(crate) proxy: Option<Proxy>,
    pub(crate) highest: KnownHighest,
}

/// One topic of a linked catalog.
#[derive(Clone)]
pub(crate) struct Link {
    pub(crate) services: Arc<Services>,
    pub(crate) archives: Arc<dyn Archives>,
    pub(crate) topic: String,
    /// Its table, unless the proxy names another.
    pub(crate) path: TablePath,
}

impl Link {
    pub(crate) fn new(
        services: &Arc<Services>,
        archives: &Arc<dyn Archives>,
        options: &TableOptions,
    ) -> Self {
        let name = options.iceberg_table.as_ref().unwrap_or(&options.topic).clone();
        Self {
            services: Arc::clone(services),
            archives: Arc::clone(archives),
            topic: options.topic.clone(),
            path: TablePath { namespace: services.lake.namespace.clone(), name },
        }
    }

    fn unreadable(&self, error: Error) -> Error {
        error.context(format!("could not use the history of topic {:?}", self.topic))
    }

    /// JSON text cannot be made again from the structs that the table holds.
    pub(crate) fn require_structs(&self, has_json_structs: bool) -> Result<()> {
        if !has_json_structs {
            return Ok(());
        }
        let topic = &self.topic;
        Err(Error::invalid(format!(
            "the history of topic {topic:?} needs struct_mapping_policy = 'COMPOUND'"
        ))
        .with_hint("Set that and run REFRESH, or read the topic through a catalog that is not linked."))
    }
}

//! Plans as bytes.
//!
//! `datafusion-distributed` never asks a codec of ours about a function, and would send `date_trunc`
//! by its name alone. So we encode each task ourselves, and hand it over as one [`Parcel`].

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::Schema;
use bytes::Bytes;
use datafusion::common::{internal_datafusion_err, internal_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::ScalarUDF;
use datafusion_distributed::DistributedCodec;
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use datafusion_proto::physical_plan::{
    ComposedPhysicalExtensionCodec, PhysicalExtensionCodec, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf;
use prost::Message;
use skein_api::{ScanRequest, Split, SplitReader};
use skein_planner::{PaddedExec, ScanExec, ScanShare, decode_function, encode_function};
use skein_proto::cluster as proto;

use crate::Plan;
use crate::leaf::{Contents, Leaf};

/// By the id of the scan.
pub(crate) type Readers = dyn Fn(u64) -> Result<Arc<dyn SplitReader>> + Send + Sync;

pub(crate) fn encode(plan: Plan) -> Result<Bytes> {
    physical_plan_to_bytes_with_extension_codec(
        plan,
        &operators(Box::new(|_| internal_err!("no scan is read here"))),
    )
}

pub(crate) fn decode(plan: &[u8], task: &TaskContext, readers: Box<Readers>) -> Result<Plan> {
    physical_plan_from_bytes_with_extension_codec(plan, task, &operators(readers))
}

fn operators(readers: Box<Readers>) -> ComposedPhysicalExtensionCodec {
    ComposedPhysicalExtensionCodec::new(vec![Arc::new(OwnOperators(readers)), Arc::new(DistributedCodec)])
}

struct OwnOperators(Box<Readers>);

impl PhysicalExtensionCodec for OwnOperators {
    fn try_encode(
        &self,
        node: Plan,
        bytes: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let scan = match node.downcast_ref::<ScanExec>() {
            Some(scan) => Some(encode_scan(scan.to_share())?),
            None if node.is::<PaddedExec>() => None,
            None => return internal_err!("{} is no operator of ours", node.name()),
        };
        proto::Operator { scan }.encode(bytes).map_err(damaged)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        match (proto::Operator::decode(bytes).map_err(damaged)?.scan, inputs) {
            (Some(scan), []) => {
                let reader = (self.0)(scan.id)?;
                Ok(Arc::new(ScanExec::from_share(decode_scan(scan)?, reader)))
            }
            (None, [input]) => Ok(PaddedExec::over(Arc::clone(input))),
            _ => Err(damaged("an operator has the wrong inputs")),
        }
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        bytes.extend(encode_function(function).unwrap_or_default());
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        decode_function(name, bytes).ok_or_else(|| damaged(format_args!("function {name} is unknown")))
    }
}

impl fmt::Debug for OwnOperators {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OwnOperators")
    }
}

fn encode_scan(share: ScanShare) -> Result<proto::Scan> {
    let ScanShare { id, catalog, text, request, takes_hints, partitions } = share;
    let partition = |splits: Vec<Split>| proto::Partition {
        splits: splits.into_iter().map(|Split { body, weight }| proto::Split { body, weight }).collect(),
    };
    Ok(proto::Scan {
        id,
        catalog,
        text,
        schema: protobuf::Schema::try_from(request.schema.as_ref())?.encode_to_vec().into(),
        limit: request.limit.map(|rows| rows as u64),
        takes_hints,
        partitions: partitions.into_iter().map(partition).collect(),
    })
}

fn decode_scan(scan: proto::Scan) -> Result<ScanShare> {
    let proto::Scan { id, catalog, text, schema, limit, takes_hints, partitions } = scan;
    let schema = Schema::try_from(&protobuf::Schema::decode(schema).map_err(damaged)?)?;
    let request =
        ScanRequest { limit: limit.map(|rows| rows as usize), ..ScanRequest::whole(Arc::new(schema)) };
    let splits = |partition: proto::Partition| {
        partition.splits.into_iter().map(|proto::Split { body, weight }| Split { body, weight }).collect()
    };
    Ok(ScanShare {
        id,
        catalog,
        text,
        request,
        takes_hints,
        partitions: partitions.into_iter().map(splits).collect(),
    })
}

pub(crate) struct Parcel(pub(crate) proto::Task);

impl Contents for Parcel {
    const NAME: &'static str = "Parcel";
}

type Opener = dyn Fn(proto::Task, &TaskContext) -> Result<Plan> + Send + Sync;

/// Only a worker can open one.
pub(crate) struct ParcelCodec(pub(crate) Option<Box<Opener>>);

impl PhysicalExtensionCodec for ParcelCodec {
    fn try_encode(
        &self,
        node: Plan,
        bytes: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let parcel = node.downcast_ref::<Leaf<Parcel>>().ok_or_else(|| damaged("it is not in a parcel"))?;
        parcel.contents.0.encode(bytes).map_err(damaged)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        _: &[Plan],
        task: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let open = self.0.as_ref().ok_or_else(|| damaged("it was not sent to a worker"))?;
        open(proto::Task::decode(bytes).map_err(damaged)?, task)
    }
}

impl fmt::Debug for ParcelCodec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ParcelCodec")
    }
}

fn damaged(cause: impl fmt::Display) -> DataFusionError {
    internal_datafusion_err!("a task could not be passed on: {cause}")
}

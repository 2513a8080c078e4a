//! A scan's two kinds of split: parts of files, and rows that were inlined in the metadata.

use std::io::Cursor;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use prost::Message;
use skein_api::{
    BatchStream, Error, LazyStream, Profile, ReadContext, Result, Split, SplitReader, already_decoded,
    decode_each,
};
use skein_proto::ducklake as proto;
use skein_proto::ducklake::split::Part;

pub(crate) fn splits(of_files: Vec<Split>, inlined: &[RecordBatch]) -> Result<Vec<Split>> {
    let split =
        |part, weight| Split { body: proto::Split { part: Some(part) }.encode_to_vec().into(), weight };
    let mut splits =
        Vec::from_iter(of_files.into_iter().map(|file| split(Part::File(file.body), file.weight)));
    for batch in inlined {
        let bytes = encode(batch).map_err(damaged)?;
        let weight = bytes.len() as u64;
        splits.push(split(Part::InlinedRows(bytes.into()), weight));
    }
    Ok(splits)
}

fn encode(batch: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    writer.write(batch)?;
    writer.into_inner()
}

pub(crate) struct Reader {
    pub(crate) files: Arc<dyn SplitReader>,
}

impl SplitReader for Reader {
    fn read(&self, splits: Vec<Split>, context: ReadContext) -> Result<BatchStream> {
        let schema = Arc::clone(&context.schema);
        Ok(decode_each(self.read_lazily(splits, context)?, schema))
    }

    fn read_lazily(&self, splits: Vec<Split>, context: ReadContext) -> Result<LazyStream> {
        let (mut of_files, mut inlined) = (Vec::new(), Vec::new());
        for Split { body, weight } in splits {
            match proto::Split::decode(body).map_err(damaged)?.part {
                Some(Part::File(body)) => of_files.push(Split { body, weight }),
                Some(Part::InlinedRows(bytes)) => {
                    inlined.push(StreamReader::try_new(Cursor::new(bytes), None).map_err(damaged)?);
                }
                None => return Err(damaged("It is empty.")),
            }
        }
        let inlined = inlined.into_iter().flatten().map(|batch| batch.map_err(damaged));
        let inlined = already_decoded(stream::iter(inlined).boxed());
        Ok(self.files.read_lazily(of_files, context)?.chain(inlined).boxed())
    }

    fn profile(&self, splits: Vec<Split>, context: ReadContext) -> BoxFuture<'_, Option<Profile>> {
        let of_file = |Split { body, weight }| match proto::Split::decode(body).ok()?.part? {
            Part::File(body) => Some(Split { body, weight }),
            Part::InlinedRows(_) => None,
        };
        self.files.profile(splits.into_iter().filter_map(of_file).collect(), context)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::internal("a split of a DuckLake table is damaged").with_detail(cause)
}

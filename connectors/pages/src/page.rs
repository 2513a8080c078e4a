//! One page, which stays compressed until it is first needed.

use std::sync::{Arc, OnceLock};

use bytes::{Buf, Bytes};
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;
use skein_error::{Error, Result};

use crate::runs::Runs;
use crate::validity::Validity;
use crate::values::{Decoding, Plain};
use crate::{check_pages, cut_short, malformed};

/// Some whole pages of a column, with their headers.
pub(crate) struct Stored {
    pub(crate) bytes: Bytes,
    pub(crate) leaf: ColumnDescPtr,
    pub(crate) compression: Compression,
}

impl Stored {
    pub(crate) fn pages(&self) -> Result<impl PageReader + use<>> {
        let metadata = ColumnChunkMetaData::builder(Arc::clone(&self.leaf))
            .set_compression(self.compression)
            .set_total_compressed_size(self.bytes.len() as i64)
            .build()
            .map_err(malformed)?;
        SerializedPageReader::new(Arc::new(self.bytes.clone()), &metadata, 0, None).map_err(malformed)
    }
}

pub(crate) struct LazyPage {
    stored: Stored,
    opened: OnceLock<Result<OpenPage>>,
}

pub(crate) struct OpenPage {
    /// Absent if no row is NULL.
    pub(crate) validity: Option<Validity>,
    pub(crate) values: Values,
}

pub(crate) enum Values {
    Plain(Plain),
    /// Positions in the dictionary. Those of a boolean are its values.
    Coded(Runs),
}

impl LazyPage {
    pub(crate) fn new(stored: Stored) -> Self {
        Self { stored, opened: OnceLock::new() }
    }

    pub(crate) fn open(&self, decoding: &Decoding) -> Result<&OpenPage> {
        self.opened.get_or_init(|| self.decompress(decoding)).as_ref().map_err(Error::clone)
    }

    fn decompress(&self, decoding: &Decoding) -> Result<OpenPage> {
        check_pages(&self.stored.bytes, self.stored.compression)?;
        let page = self.stored.pages()?.get_next_page().map_err(malformed)?.ok_or_else(cut_short)?;
        let (mut bytes, rows) = (page.buffer().clone(), page.num_values() as usize);
        let may_be_null = self.stored.leaf.max_def_level() > 0;
        let levels = match page {
            Page::DictionaryPage { .. } => {
                return Ok(OpenPage { validity: None, values: Values::Plain(decoding.plain(bytes, rows)?) });
            }
            Page::DataPage { .. } => may_be_null.then(|| split_prefixed(&mut bytes)).transpose()?,
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                split(&mut bytes, rep_levels_byte_len)?;
                Some(split(&mut bytes, def_levels_byte_len)?).filter(|_| may_be_null)
            }
        };
        let levels = levels.map(|levels| Runs::new(levels, 1, rows)).transpose()?;
        let validity =
            levels.filter(|levels| !levels.are_all_set()).map(|levels| Validity::new(levels.bits()));
        let count = validity.as_ref().map_or(rows, Validity::values);
        let values = match page.encoding() {
            // A page of NULLs may end after its levels.
            _ if count == 0 => Values::Coded(Runs::new(bytes, 0, 0)?),
            Encoding::PLAIN if decoding.is_boolean() => Values::Coded(Runs::of_bare_bits(bytes, count)?),
            Encoding::PLAIN => Values::Plain(decoding.plain(bytes, count)?),
            Encoding::RLE => Values::Coded(Runs::new(split_prefixed(&mut bytes)?, 1, count)?),
            _ => {
                let width = bytes.try_get_u8().map_err(|_| cut_short())?;
                Values::Coded(Runs::new(bytes, width, count)?)
            }
        };
        Ok(OpenPage { validity, values })
    }
}

/// Whether [`LazyPage::open`] knows a data page's encodings.
pub(crate) fn is_known(page: &Page, leaf: &ColumnDescPtr, decoding: &Decoding) -> bool {
    let has_old_levels = matches!(page, Page::DataPage { def_level_encoding, .. }
        if leaf.max_def_level() > 0 && *def_level_encoding != Encoding::RLE);
    !has_old_levels
        && match page.encoding() {
            Encoding::PLAIN => true,
            Encoding::RLE => decoding.is_boolean(),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => !decoding.is_boolean(),
            _ => false,
        }
}

fn split_prefixed(bytes: &mut Bytes) -> Result<Bytes> {
    let length = bytes.try_get_u32_le().map_err(|_| cut_short())?;
    split(bytes, length)
}

fn split(bytes: &mut Bytes, length: u32) -> Result<Bytes> {
    (length as usize <= bytes.len()).then(|| bytes.split_to(length as usize)).ok_or_else(cut_short)
}

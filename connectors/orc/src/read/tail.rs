//! The end of a file, which says what the rest holds.

use std::ops::Range;

use prost::Message;
use skein_error::{Error, Result};

use super::compression::Codec;
use super::input::Input;
use super::{Fetch, corrupt, fetch};
use crate::MAGIC;
use crate::proto::{CompressionKind, Footer, PostScript, StripeInformation};

/// Enough for the footer of most files, so that one request opens them.
const GUESSED_TAIL_BYTES: u64 = 64 << 10;

pub(super) struct Tail {
    pub(super) codec: Option<Codec>,
    pub(super) footer: Footer,
    pub(super) stripes: Vec<StripeLocation>,
}

/// Where a stripe lies, which is known to be within the file.
#[derive(Clone)]
pub(super) struct StripeLocation {
    pub(super) streams: Range<u64>,
    pub(super) footer: Range<u64>,
    pub(super) rows: u64,
}

impl Tail {
    pub(super) async fn read(bytes: &dyn Fetch, size: u64) -> Result<Self> {
        let guess_start = size.saturating_sub(GUESSED_TAIL_BYTES);
        let guess = fetch(bytes, guess_start..size).await?;
        let (postscript, before) = match split_postscript(&guess) {
            Some((postscript, before)) if postscript.magic() == MAGIC => (postscript, before),
            // The earliest files have their magic only at the start.
            unmarked => {
                if fetch(bytes, 0..size.min(MAGIC.len() as u64)).await? != MAGIC {
                    return Err(Error::bad_data("file is not in the ORC format"));
                }
                let unmarked = unmarked.filter(|(postscript, _)| predates_magic(postscript));
                unmarked.ok_or_else(|| corrupt("It has no postscript, so it may have been cut short."))?
            }
        };
        if let [major @ (1..), minor, ..] = postscript.version[..] {
            return Err(Error::unsupported(format!("ORC format version {major}.{minor} is not supported")));
        }
        let codec = Codec::of(&postscript)?;

        let footer_end = guess_start + before as u64;
        let footer_start = (footer_end.checked_sub(postscript.footer_length()))
            .ok_or_else(|| corrupt("Its footer is longer than the file."))?;
        let footer = match footer_start.checked_sub(guess_start) {
            Some(start) => guess.slice(start as usize..before),
            None => fetch(bytes, footer_start..footer_end).await?,
        };
        let footer = Input::message(footer, codec)?;
        let stripes = locate_stripes(&footer, footer_start)?;
        Ok(Self { codec, footer, stripes })
    }
}

/// The postscript, and the number of bytes before it.
fn split_postscript(tail: &[u8]) -> Option<(PostScript, usize)> {
    let (&length, rest) = tail.split_last()?;
    let start = rest.len().checked_sub(length.into())?;
    let postscript = PostScript::decode(&rest[start..]).ok()?;
    postscript.footer_length.is_some().then_some((postscript, start))
}

/// The end of a file that was cut short may happen to parse as a postscript, but hardly as so plain a one.
fn predates_magic(postscript: &PostScript) -> bool {
    postscript.magic.is_none()
        && postscript.compression <= Some(CompressionKind::Lzo.into())
        && postscript.writer_version.is_none()
        && matches!(postscript.version[..], [] | [0, 11])
}

fn locate_stripes(footer: &Footer, end: u64) -> Result<Vec<StripeLocation>> {
    let stripes: Vec<_> = (footer.stripes.iter().map(|stripe| locate(stripe, end)).collect::<Option<_>>())
        .ok_or_else(|| corrupt("A stripe lies outside the file."))?;
    if stripes.windows(2).any(|pair| pair[0].footer.end > pair[1].streams.start) {
        return Err(corrupt("Its stripes overlap."));
    }
    // A scan of no columns has nothing else to check these counts against.
    let rows = stripes.iter().try_fold(0_u64, |rows, stripe| rows.checked_add(stripe.rows));
    if rows != Some(footer.number_of_rows()) {
        return Err(corrupt("Its stripes and its footer disagree on the number of rows."));
    }
    Ok(stripes)
}

fn locate(stripe: &StripeInformation, end: u64) -> Option<StripeLocation> {
    let footer_start =
        stripe.offset().checked_add(stripe.index_length())?.checked_add(stripe.data_length())?;
    let footer_end = footer_start.checked_add(stripe.footer_length())?;
    (footer_end <= end).then(|| StripeLocation {
        streams: stripe.offset()..footer_start,
        footer: footer_start..footer_end,
        rows: stripe.number_of_rows(),
    })
}

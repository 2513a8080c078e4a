//! The formats of plain files, and the options for reading and writing them.

use std::fmt;

use skein_api::{Error, OptionSpec, Options, Result};
use skein_text::{Syntax, TextOptions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    Json,
    Parquet,
    Orc,
}

impl Format {
    #[rustfmt::skip]
    const EXTENSIONS: [(&str, Self); 8] = [
        ("csv", Self::Csv), ("tsv", Self::Csv), ("json", Self::Json), ("jsonl", Self::Json), ("ndjson", Self::Json),
        ("parquet", Self::Parquet), ("parq", Self::Parquet), ("orc", Self::Orc),
    ];

    /// By its name or an extension, in any case.
    pub fn named(word: &str) -> Option<Self> {
        Self::EXTENSIONS
            .into_iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(word))
            .map(|(_, format)| format)
    }

    /// By the extension, under any for compression.
    pub(crate) fn of_file(location: &str) -> Option<Self> {
        extensions(location).take(2).find_map(Self::named)
    }

    pub(crate) fn syntax(self) -> Option<Syntax> {
        match self {
            Self::Csv => Some(Syntax::Csv),
            Self::Json => Some(Syntax::Json),
            Self::Parquet | Self::Orc => None,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Csv => "CSV",
            Self::Json => "JSON",
            Self::Parquet => "PARQUET",
            Self::Orc => "ORC",
        })
    }
}

/// The last first.
pub(crate) fn extensions(location: &str) -> impl Iterator<Item = &str> {
    let name = location.rsplit('/').next().unwrap_or(location);
    name.split_once('.').into_iter().flat_map(|(_, extensions)| extensions.rsplit('.'))
}

const FORMAT: OptionSpec = OptionSpec::choice(
    "format",
    &["CSV", "JSON", "PARQUET", "ORC"],
    "By default the extension tells, or else CSV.",
);
const DELIMITER: OptionSpec = OptionSpec::text("delimiter", "The character between the fields of CSV.");
const QUOTE: OptionSpec = OptionSpec::text("quote", "The character around a field of CSV.");
const ESCAPE: OptionSpec = OptionSpec::text("escape", "The character before a quote within quotes.");
const HEADER: OptionSpec = OptionSpec::flag("header", "Whether the first line of CSV names the columns.");
const NULL: OptionSpec = OptionSpec::text("null", "The text that stands for NULL in CSV.");

const READING: &[OptionSpec] = &[
    FORMAT,
    DELIMITER,
    QUOTE,
    ESCAPE,
    HEADER,
    NULL,
    OptionSpec::integer("skip", 0, 1_000_000, "How many lines come before the header, or the first row."),
    OptionSpec::text("encoding", "The encoding of text that is neither UTF-8 nor UTF-16."),
    OptionSpec::text("date_format", "How dates are written, as for strftime."),
    OptionSpec::text("timestamp_format", "How timestamps are written, as for strftime."),
    OptionSpec::text("decimal_separator", "A point or a comma."),
    OptionSpec::flag("all_varchar", "Whether to infer every column as text."),
    OptionSpec::choice(
        "compression",
        &["AUTO", "NONE", "GZIP", "ZSTD"],
        "Never needed: a file's first bytes tell.",
    ),
    OptionSpec::flag("union_by_name", "Whether the files may differ in their columns."),
    OptionSpec::flag("hive_partitioning", "Whether key=value folders are columns.").default("true"),
];

const WRITING: &[OptionSpec] = &[
    FORMAT,
    DELIMITER,
    QUOTE,
    ESCAPE,
    HEADER,
    NULL,
    OptionSpec::choice(
        "compression",
        &["NONE", "GZIP", "ZSTD", "SNAPPY"],
        "By the extension for text, else ZSTD.",
    ),
    OptionSpec::flag("overwrite", "Whether to replace the files of a folder that has some."),
];

const OF_ANY_FORMAT: [&str; 5] = ["format", "compression", "overwrite", "union_by_name", "hive_partitioning"];

/// What other systems call them.
#[rustfmt::skip]
const OTHER_NAMES: [(&str, &str); 9] = [
    ("delim", "delimiter"), ("sep", "delimiter"), ("has_header", "header"), ("nullstr", "null"), ("null_value", "null"),
    ("dateformat", "date_format"), ("timestampformat", "timestamp_format"), ("codec", "compression"), ("skip_rows", "skip"),
];

#[rustfmt::skip]
const OTHER_VALUES: [(&str, &str, &str); 8] = [
    ("header", "on", "true"), ("header", "off", "false"), ("delimiter", "\\t", "\t"), ("delimiter", "tab", "\t"),
    ("format", "jsonl", "json"), ("format", "ndjson", "json"), ("compression", "uncompressed", "none"), ("compression", "zlib", "gzip"),
];

#[derive(Clone, Debug)]
pub struct FileOptions {
    pub(crate) given: Options,
    /// For times that are written with no offset.
    pub(crate) time_zone: String,
}

impl FileOptions {
    pub fn for_reading<'a>(
        pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
        time_zone: &str,
    ) -> Result<Self> {
        Self::check(READING, "reading files", pairs, time_zone)
    }

    pub fn for_writing<'a>(
        pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
        time_zone: &str,
    ) -> Result<Self> {
        Self::check(WRITING, "writing files", pairs, time_zone)
    }

    fn check<'a>(
        specs: &'static [OptionSpec],
        subject: &str,
        pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
        time_zone: &str,
    ) -> Result<Self> {
        let in_our_words = |(key, value): (&'a str, &'a str)| {
            let key = OTHER_NAMES.iter().find(|(other, _)| *other == key).map_or(key, |(_, own)| *own);
            let other =
                OTHER_VALUES.iter().find(|(of, other, _)| *of == key && other.eq_ignore_ascii_case(value));
            (key, other.map_or(value, |(.., own)| *own))
        };
        let given = Options::check(specs, subject, pairs.into_iter().map(in_our_words))?;
        let options = Self { given, time_zone: time_zone.to_owned() };
        options.format().map(|format| options.suit(format)).transpose()?;
        Ok(options)
    }

    /// If one was given.
    pub(crate) fn format(&self) -> Option<Format> {
        self.given.text("format").and_then(Format::named)
    }

    /// Refuses the options that mean nothing in a format.
    pub(crate) fn suit(&self, format: Format) -> Result<()> {
        if let Some(syntax) = format.syntax() {
            return self.text()?.check(syntax);
        }
        match self.given.given().find(|(spec, _)| !OF_ANY_FORMAT.contains(&spec.name)) {
            Some((spec, _)) => {
                Err(Error::invalid(format!("option {:?} is for text, not for {format}", spec.name)))
            }
            None => Ok(()),
        }
    }

    pub fn text(&self) -> Result<TextOptions> {
        let given = |name: &str| self.given.masked().find(|(key, _)| *key == name).map(|(_, value)| value);
        let owned = |name| given(name).map(str::to_owned);
        let character = |name| {
            let refusal = |_| Error::invalid(format!("option {name:?} must be one character"));
            given(name).map(|value| value.parse().map_err(refusal)).transpose()
        };
        Ok(TextOptions {
            delimiter: character("delimiter")?,
            quote: character("quote")?,
            escape: character("escape")?,
            header: given("header").map(|flag| flag == "true"),
            null: owned("null"),
            skip: given("skip").and_then(|lines| lines.parse().ok()),
            encoding: owned("encoding"),
            date_format: owned("date_format"),
            timestamp_format: owned("timestamp_format"),
            decimal_separator: character("decimal_separator")?,
            all_varchar: given("all_varchar") == Some("true"),
            time_zone: Some(self.time_zone.clone()),
        })
    }
}

//! A result as a table.
//!
//! Rows are held back a page at a time, to be measured. If a page needs wider columns than the one
//! before, the table is closed and starts again under a new heading.

use std::borrow::Cow;
use std::iter::repeat_n;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{DataType, Schema};
use console::Style;
use skein_api::Result;
use unicode_width::UnicodeWidthStr;

use super::layout::{Need, fit};
use super::{Renderer, row_count};
use crate::shell::text::{ELLIPSIS, cut, printable};
use crate::values::as_text;

const PAGE_ROWS: usize = 1000;
const PAGE_BYTES: usize = 8 << 20;
const NULL: &str = "NULL";
/// With no screen nothing is cut, but one huge value must not pad every other row to its width.
const WIDEST_PADDING: usize = 1000;

type Row = Vec<Option<String>>;

pub(super) struct Table {
    screen: Option<usize>,
    headings: Row,
    needs: Vec<Need>,
    page: Vec<Row>,
    page_bytes: usize,
    /// Those of the table that is open, once there is one.
    widths: Option<Vec<usize>>,
    rows: u64,
}

impl Table {
    pub(super) fn new(schema: &Schema, screen: Option<usize>) -> Self {
        let (headings, needs) = schema
            .fields()
            .iter()
            .map(|field| {
                let heading = printable(field.name()).into_owned();
                let need =
                    Need { heading: heading.width(), values: 0, is_numeric: is_numeric(field.data_type()) };
                (Some(heading), need)
            })
            .unzip();
        Self { screen, headings, needs, page: Vec::new(), page_bytes: 0, widths: None, rows: 0 }
    }

    fn draw_page(&mut self, out: &mut String) {
        let widths = fit(&self.needs, self.screen);
        if self.widths.as_ref() != Some(&widths) {
            self.close(out);
            self.rule(&widths, ["┌", "┬", "┐"], out);
            self.line(&widths, &self.headings, &Style::new().bold(), out);
            if !self.page.is_empty() {
                self.rule(&widths, ["├", "┼", "┤"], out);
            }
        }
        for row in std::mem::take(&mut self.page) {
            self.line(&widths, &row, &Style::new(), out);
        }
        (self.widths, self.page_bytes) = (Some(widths), 0);
    }

    fn close(&self, out: &mut String) {
        if let Some(widths) = &self.widths {
            self.rule(widths, ["└", "┴", "┘"], out);
        }
    }

    fn rule(&self, widths: &[usize], [left, between, right]: [&str; 3], out: &mut String) {
        let elision = (widths.len() < self.needs.len()).then_some(&1);
        let dashes: Vec<_> = widths.iter().chain(elision).map(|width| "─".repeat(width + 2)).collect();
        out.extend([left, &dashes.join(between), right, "\n"]);
    }

    fn line(&self, widths: &[usize], row: &Row, style: &Style, out: &mut String) {
        for ((cell, need), width) in row.iter().zip(&self.needs).zip(widths) {
            let whole = cell.as_deref().unwrap_or(NULL);
            let text = if self.screen.is_some() { cut(whole, *width) } else { Cow::Borrowed(whole) };
            let padding = width.saturating_sub(text.width());
            let (before, after) = if need.is_numeric { (padding, 0) } else { (0, padding) };
            let styled = if cell.is_some() { style.apply_to(text) } else { console::style(text).dim() };
            out.push('│');
            out.extend(repeat_n(' ', 1 + before));
            out.push_str(&styled.to_string());
            out.extend(repeat_n(' ', after + 1));
        }
        if widths.len() < row.len() {
            out.extend(["│ ", ELLIPSIS, " "]);
        }
        out.push_str("│\n");
    }
}

impl Renderer for Table {
    fn rows(&mut self, batch: &RecordBatch, out: &mut String) -> Result<()> {
        let columns = as_text(batch)?;
        for row in 0..batch.num_rows() {
            let cells = columns.iter().zip(&mut self.needs).map(|(column, need)| {
                let cell = column.is_valid(row).then(|| printable(column.value(row)).into_owned());
                let text = cell.as_deref().unwrap_or(NULL);
                need.values = need.values.max(text.width().min(WIDEST_PADDING));
                self.page_bytes += text.len();
                cell
            });
            self.page.push(cells.collect());
            self.rows += 1;
            if self.page.len() >= PAGE_ROWS || self.page_bytes >= PAGE_BYTES {
                self.draw_page(out);
            }
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut String) {
        self.draw_page(out);
        self.close(out);
        let (rows, shown, columns) =
            (row_count(self.rows), self.widths.iter().flatten().count(), self.needs.len());
        out.push_str(&if shown < columns {
            format!("({rows}, {shown} of {columns} columns; \\format json shows all)\n")
        } else {
            format!("({rows})\n")
        });
    }
}

fn is_numeric(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_numeric(values),
        DataType::RunEndEncoded(_, values) => is_numeric(values.data_type()),
        other => other.is_numeric(),
    }
}

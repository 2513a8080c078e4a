//! A table of a catalog, which unlike one found by its location can take rows, and may have keys
//! of its own.

use std::ops::Deref;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::stats::Precision;
use datafusion::logical_expr::Expr;
use skein_api::{
    Commit, Declaration, Error, FilterSupport, PinnedTable, Result, Scan, ScanRequest, Table, TableWriter,
};

use crate::append::{Appender, write_default};
use crate::lake::Lake;
use crate::reader;
use crate::table::IcebergTable;

#[derive(Clone)]
pub(crate) struct CatalogTable {
    pub(crate) lake: Arc<Lake>,
    pub(crate) table: IcebergTable,
}

impl Deref for CatalogTable {
    type Target = IcebergTable;

    fn deref(&self) -> &IcebergTable {
        &self.table
    }
}

#[async_trait]
impl Table for CatalogTable {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn declaration(&self, column: &str) -> Declaration {
        let field = self.columns.iceberg.as_struct().field_by_name(column);
        Declaration { default: field.and_then(|field| write_default(field)), ..Declaration::default() }
    }

    async fn pin(&self) -> Result<Arc<dyn PinnedTable>> {
        Ok(Arc::new(self.clone()))
    }

    async fn history(&self) -> Result<Vec<Commit>> {
        self.table.history().await
    }

    fn writer(&self) -> Result<Arc<dyn TableWriter>> {
        self.lake.check_writable()?;
        if self.is_past {
            return Err(Error::invalid("rows cannot be added to a past version of a table"));
        }
        Ok(Arc::new(Appender::new(self.clone())?))
    }
}

#[async_trait]
impl PinnedTable for CatalogTable {
    fn version(&self) -> String {
        self.table.version()
    }

    fn row_count(&self) -> Precision<usize> {
        self.table.row_count()
    }

    fn filter_support(&self, filter: &Expr) -> FilterSupport {
        self.table.filter_support(filter)
    }

    async fn plan_scan(&self, request: &ScanRequest) -> Result<Scan> {
        let scan = self.table.plan_scan(request).await?;
        Ok(Scan { recipe: reader::recipe(self, scan.recipe), ..scan })
    }
}

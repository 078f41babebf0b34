//! A cohort as a table of a plain DataFusion session.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::catalog::TableProvider;
use datafusion::common::stats::Precision;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool};
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::{SessionConfig, SessionContext};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use pulse_format::{Field, FieldType, Schema, encode_header, encode_records};

use crate::{
    CacheFirstPool, CohortFile, CohortScanExec, CohortTable, ColumnCache, DataRoot, OpenCohort,
};

const BLOCK: u32 = 1 << 16;
const RECORDS: u32 = 2 * BLOCK + 10;
const STRIDE: usize = 8;
/// Room for one column and a half.
const SMALL_CACHE: usize = 6 * RECORDS as usize;

/// `id` counts from `first`, and `digit` is its last digit.
fn cohort_bytes(first: u32) -> Vec<u8> {
    let fields = ["id", "digit"].map(|name| Field::new(name, FieldType::U32, false));
    let schema = Schema {
        fields: fields.into(),
        zone_field: None,
    };
    let ids = first..first + RECORDS;
    let columns: [ArrayRef; 2] = [
        Arc::new(UInt32Array::from_iter_values(ids.clone())),
        Arc::new(UInt32Array::from_iter_values(ids.map(|id| id % 10))),
    ];
    let mut bytes = encode_header(&schema).unwrap();
    encode_records(&schema, &columns, &mut bytes).unwrap();
    bytes
}

fn local(cache: &Arc<ColumnCache>) -> Arc<CohortTable> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.pulse"), cohort_bytes(0)).unwrap();
    let file = CohortFile::open(&DataRoot::unconfined(folder.path()), "a.pulse").unwrap();
    let open = OpenCohort::local(file, None, cache, |_, _| ()).unwrap();
    Arc::new(CohortTable::new(open, cache.clone()).with_record_number("record"))
}

fn cache(budget: usize) -> Arc<ColumnCache> {
    CacheFirstPool::new(usize::MAX / 2, budget).cache().clone()
}

struct Outcome {
    /// Every cell, row by row, between spaces.
    cells: String,
    plan: Arc<dyn ExecutionPlan>,
}

impl Outcome {
    fn scan(&self) -> Option<&Arc<dyn ExecutionPlan>> {
        std::iter::successors(Some(&self.plan), |plan| plan.children().pop())
            .find(|plan| plan.is::<CohortScanExec>())
    }

    /// Records read from the file, blocks found in the cache, and blocks skipped.
    fn work(&self) -> (u32, usize, usize) {
        let metrics = self.scan().unwrap().metrics().unwrap();
        let count = |name| metrics.sum_by_name(name).unwrap().as_usize();
        (
            (count("bytes_read") / STRIDE) as u32,
            count("cache_hits"),
            count("blocks_skipped"),
        )
    }
}

async fn query(table: &Arc<CohortTable>, sql: &str) -> Result<Outcome> {
    let context = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(2));
    context.register_table("cohort", table.clone())?;
    let plan = context.sql(sql).await?.create_physical_plan().await?;
    let mut cells = Vec::new();
    let batches: Vec<RecordBatch> = collect(plan.clone(), context.task_ctx()).await?;
    for batch in batches {
        for row in 0..batch.num_rows() {
            for column in batch.columns() {
                cells.push(array_value_to_string(column, row)?);
            }
        }
    }
    Ok(Outcome {
        cells: cells.join(" "),
        plan,
    })
}

#[tokio::test]
async fn a_scan_reads_only_what_is_asked_for() -> Result<()> {
    let table = local(&cache(0));
    assert_eq!(
        table.statistics().unwrap().num_rows,
        Precision::Exact(RECORDS as usize)
    );
    let count = query(&table, "select count(*) from cohort").await?;
    assert_eq!(count.cells, RECORDS.to_string());
    assert!(count.scan().is_none());

    let first = query(&table, "select digit from cohort limit 2 offset 11").await?;
    assert_eq!((first.cells.as_str(), first.work()), ("1 2", (13, 0, 0)));
    assert_eq!(first.scan().unwrap().schema().fields().len(), 1);

    let filtered = query(&table, "select id from cohort where id > 131080 limit 1").await?;
    assert_eq!(filtered.cells, "131081");
    let numbered =
        "select record, digit from cohort where record in (3, 65536, 131081) order by record";
    assert_eq!(query(&table, numbered).await?.cells, "3 3 65536 6 131081 1");
    Ok(())
}

#[tokio::test]
async fn cached_blocks_are_reused_or_skipped() -> Result<()> {
    let table = local(&cache(1 << 30));
    // A part of a block must not be kept as if it were the whole.
    query(&table, "select id from cohort limit 5").await?;
    for (condition, count, work) in [
        ("id >= 65535", RECORDS - 65_535, (RECORDS, 0, 0)),
        ("id >= 65535", RECORDS - 65_535, (0, 3, 0)),
        ("id >= 65536", RECORDS - 65_536, (0, 2, 1)),
        ("id <= 65536", 65_537, (0, 2, 1)),
        ("id = 131072", 1, (0, 1, 2)),
        ("id > 200000", 0, (0, 0, 3)),
        ("id < 100 and digit = 3", 10, (BLOCK, 1, 2)),
    ] {
        let outcome = query(
            &table,
            &format!("select count(*) from cohort where {condition}"),
        )
        .await?;
        assert_eq!(
            (&outcome.cells, outcome.work()),
            (&count.to_string(), work),
            "{condition}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn the_cache_keeps_to_its_budget_and_gives_way_to_a_query() -> Result<()> {
    let pool = CacheFirstPool::new(2 * SMALL_CACHE, SMALL_CACHE);
    let cache = pool.cache().clone();
    let (table, pool): (_, Arc<dyn MemoryPool>) = (local(&cache), Arc::new(pool));
    let records_read = async |column: &str, sum: u64| {
        let outcome = query(&table, &format!("select sum({column}) from cohort"))
            .await
            .unwrap();
        assert_eq!(outcome.cells, sum.to_string());
        assert!(cache.bytes() <= SMALL_CACHE);
        outcome.work().0
    };
    let ids = (0..RECORDS).map(u64::from);
    let (id_sum, digit_sum) = (ids.clone().sum(), ids.map(|id| id % 10).sum());
    assert_eq!(records_read("id", id_sum).await, RECORDS);
    assert_eq!(records_read("id", id_sum).await, 0);
    assert_eq!(records_read("digit", digit_sum).await, RECORDS);
    assert_eq!(records_read("digit", digit_sum).await, 0);
    assert_eq!(records_read("id", id_sum).await, RECORDS);

    let reservation = MemoryConsumer::new("query").register(&pool);
    reservation.try_grow(2 * SMALL_CACHE)?;
    assert_eq!(cache.bytes(), 0);
    assert!(reservation.try_grow(1).is_err());
    assert_eq!(records_read("id", id_sum).await, RECORDS);
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_remote_cohort_gives_the_version_that_was_opened_or_fails() -> Result<()> {
    let (store, path): (Arc<dyn ObjectStore>, _) =
        (Arc::new(InMemory::new()), Path::from("a.pulse"));
    let cache = cache(1 << 30);
    let open = async || {
        let open = OpenCohort::remote(store.clone(), &path, cache.clone()).await;
        open.map(|open| Arc::new(CohortTable::new(open, cache.clone())))
    };
    assert!(open().await.is_err());
    store.put(&path, cohort_bytes(0).into()).await?;
    let (old, ends) = (open().await.unwrap(), "select min(id), max(id) from cohort");
    assert_eq!(query(&old, ends).await?.cells, "0 131081");
    assert_eq!(query(&open().await.unwrap(), ends).await?.work(), (0, 3, 0));

    store.put(&path, cohort_bytes(5).into()).await?;
    assert_eq!(query(&old, ends).await?.cells, "0 131081");
    let stale = query(&old, "select sum(digit) from cohort")
        .await
        .err()
        .unwrap();
    assert!(
        stale.to_string().contains("send the request again"),
        "{stale}"
    );
    assert_eq!(query(&open().await.unwrap(), ends).await?.cells, "5 131086");
    Ok(())
}

#[tokio::test]
async fn two_stores_do_not_share_cached_columns() -> Result<()> {
    let (cache, path) = (cache(1 << 30), Path::from("a.pulse"));
    for first in [0, 5] {
        let store = Arc::new(InMemory::new());
        store.put(&path, cohort_bytes(first).into()).await?;
        let open = OpenCohort::remote(store, &path, cache.clone())
            .await
            .unwrap();
        let table = Arc::new(CohortTable::new(open, cache.clone()));
        assert_eq!(
            query(&table, "select min(id) from cohort").await?.cells,
            first.to_string()
        );
    }
    Ok(())
}

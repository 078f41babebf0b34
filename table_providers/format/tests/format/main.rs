//! The file format, checked against bytes that are written out here from its rules.

mod archives;
mod bytes;
mod damage;
mod records;
mod tables;
mod version_two;

use std::sync::Arc;

use pulse_diagnostics::{Code, Result};
use pulse_format::{Cohort, encode_header, encode_records};
use tables::{Table, Value};

fn encode(table: &Table) -> Result<Vec<u8>> {
    let mut bytes = encode_header(&table.schema)?;
    encode_records(&table.schema, &table.arrays(), &mut bytes)?;
    Ok(bytes)
}

fn open(bytes: &[u8]) -> Result<Cohort> {
    Cohort::open(Arc::new(bytes.to_vec()), None)
}

fn columns(cohort: &Cohort) -> Result<Vec<Vec<Value>>> {
    let positions: Vec<usize> = (0..cohort.schema().fields.len()).collect();
    let arrays = cohort.read(&positions, 0..cohort.record_count())?;
    Ok(arrays.iter().map(tables::values).collect())
}

fn decode(bytes: &[u8]) -> Result<Vec<Vec<Value>>> {
    columns(&open(bytes)?)
}

fn refusal(bytes: &[u8]) -> Code {
    decode(bytes).expect_err("the bytes are refused").code
}

fn wholes<const N: usize>(numbers: [u64; N]) -> Vec<Value> {
    numbers.map(Value::Whole).into()
}

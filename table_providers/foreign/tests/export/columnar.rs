use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::*;
use arrow::ipc::reader::FileReader;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use pulse_foreign::{ExportOptions, Format, TableWriter};
use pulse_format::{Dictionary, FieldType};

use crate::tables::{Table, Value, labelled};
use crate::text::{in_zone, sample};
use crate::{batch, export_with, file_of, spss_read};

fn read(format: Format, bytes: &[u8]) -> RecordBatch {
    let batches: Vec<RecordBatch> = match format {
        Format::Arrow => FileReader::try_new(file_of(bytes), None)
            .unwrap()
            .map(Result::unwrap)
            .collect(),
        _ => ParquetRecordBatchReader::try_new(file_of(bytes), 1024)
            .unwrap()
            .map(Result::unwrap)
            .collect(),
    };
    concat_batches(&batches[0].schema(), &batches).unwrap()
}

#[test]
fn columns_have_real_types() {
    for (format, unit, ticks) in [
        (Format::Arrow, TimeUnit::Second, 1_751_621_400),
        (Format::Parquet, TimeUnit::Millisecond, 1_751_621_400_000),
    ] {
        let exported = export_with(&sample(), &format!("out.{format}"), &in_zone("Asia/Tokyo"));
        let table = read(format, &exported.unwrap().bytes);
        assert_eq!(table["id"].as_primitive::<UInt64Type>().value(0), u64::MAX);
        assert_eq!(table["net"].data_type(), &DataType::Decimal128(6, 2));
        assert_eq!(table["day"].as_primitive::<Date32Type>().value(0), 20_273);
        assert_eq!(
            table["at"].data_type(),
            &DataType::Timestamp(unit, Some("Asia/Tokyo".into()))
        );
        assert_eq!(table["at"].to_data().buffer::<i64>(0)[0], ticks);
        assert_eq!(table["who"].as_string::<i32>().value(0), "=1, \"x\"");
        let tags = table["tags"].as_list::<i32>();
        assert_eq!(
            (
                tags.value_length(0),
                tags.value_length(1),
                tags.null_count()
            ),
            (2, 0, 0)
        );
        assert!(table["mix"].is_null(1));
        assert_eq!(
            table.schema().field(2).metadata()["pulse.description"],
            "Net of tax"
        );
    }
}

/// As in the result of a request: the schema knows no labels, and each batch has its own.
#[test]
fn each_batch_may_bring_its_own_dictionary() {
    let part = |labels: &[&str]| {
        Table::new([
            (
                labelled("c", FieldType::Category32, labels),
                vec![Value::label(labels[0])],
            ),
            (
                labelled("s", FieldType::Set256, labels),
                vec![Value::set([labels[0]])],
            ),
        ])
    };
    let mut schema = part(&["none"]).schema;
    schema
        .fields
        .iter_mut()
        .for_each(|field| field.dictionary = Dictionary::default());
    let written = |format| {
        let file = tempfile::NamedTempFile::new().unwrap();
        let options = ExportOptions::default();
        let mut writer =
            TableWriter::new(format, "out", &schema, &options, file.reopen().unwrap()).unwrap();
        writer.write(&batch(&part(&["a", "b"]))).unwrap();
        writer.write(&batch(&part(&["longer", "a"]))).unwrap();
        writer.finish().unwrap();
        std::fs::read(file.path()).unwrap()
    };
    assert_eq!(written(Format::Csv), b"c,s\na,a\nlonger,longer\n");
    for format in [Format::Arrow, Format::Parquet] {
        let table = read(format, &written(format));
        assert_eq!(table["c"].as_string::<i32>().value(1), "longer");
        assert_eq!(
            table["s"]
                .as_list::<i32>()
                .value(1)
                .as_string::<i32>()
                .value(0),
            "longer"
        );
    }
    let survey = spss_read::read(&written(Format::Spss));
    assert_eq!(survey.column("c"), ["a", "longer"].map(Value::label));
    assert_eq!(
        survey.column("s"),
        [Value::set(["a"]), Value::set(["longer"])]
    );
}

//! Workbooks: `.xlsx`, `.xls` and `.ods`.

mod sheet;

use std::io::BufReader;
use std::sync::Arc;

use calamine::{Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsb, Xlsx};
use pulse_diagnostics::{Diagnostic, Result, codes};
use zip::ZipArchive;

use super::batches::chunk_rows;
use super::grid::{Grid, Shape};
use super::header::{Header, SAMPLED_ROWS, SampleRow};
use super::positioned::Positioned;
use super::{damaged, guarded};
use crate::import::import_limits::check_unpacked;
use crate::import::options::{invalid_option, option};
use crate::import::table::{Block, Chunk, Table, Unit};
use crate::import::{ImportOptions, Source};
use sheet::Sheet;

type Workbook = Sheets<BufReader<Positioned>>;

pub fn open<'a>(
    source: &'a Source,
    options: &'a ImportOptions,
    keep_going: &dyn Fn() -> Result<()>,
) -> Result<Table<'a>> {
    let (sheet, mut notes) = choose_sheet(source, options, keep_going)?;
    let first_line = options.header_row.unwrap_or(0);
    let rows = (0..sheet.rows.len()).filter(|&row| sheet.line(row) >= first_line);
    let sample = rows.take(SAMPLED_ROWS).map(|row| {
        let cells = sheet.cells(row).into_iter();
        SampleRow {
            line: sheet.line(row),
            cells: cells
                .map(|cell| String::from_utf8_lossy(cell.of(&sheet.text)).into())
                .collect(),
        }
    });
    let number = |position: usize| sheet.columns[position] as usize + 1;
    let mut header = Header::new(&sample.collect::<Vec<_>>(), options, Unit::Row, number)?;
    notes.append(&mut header.notes);
    let (shape, sheet) = (Shape::new(&header, options, Unit::Row), Arc::new(sheet));
    Ok(Table {
        names: header.names,
        unnamed: header.unnamed,
        unit: Unit::Row,
        is_typed: false,
        has_semicolons: false,
        columns: Default::default(),
        notes,
        blocks: Box::new(move || {
            let (shape, sheet) = (shape.clone(), sheet.clone());
            let (total, size) = (sheet.rows.len(), chunk_rows(sheet.columns.len()));
            Ok(Box::new((0..total).step_by(size).map(move |start| {
                let (shape, sheet, end) = (shape.clone(), sheet.clone(), total.min(start + size));
                Ok(Block {
                    share: end as f64 / total as f64,
                    split: Box::new(move || split(&sheet, start..end, shape)),
                })
            })))
        }),
    })
}

fn split(sheet: &Sheet, rows: std::ops::Range<usize>, shape: Shape) -> Result<Chunk> {
    let mut grid = Grid::new(shape, rows.len());
    for row in rows {
        let previous = row.checked_sub(1).map_or(0, |row| sheet.line(row));
        grid.skip_empty(previous + 1..=sheet.line(row) - 1);
        grid.push(&sheet.cells(row), sheet.line(row))?;
    }
    Ok(grid.finish(sheet.text.clone()))
}

fn choose_sheet(
    source: &Source,
    options: &ImportOptions,
    keep_going: &dyn Fn() -> Result<()>,
) -> Result<(Sheet, Vec<Diagnostic>)> {
    let mut workbook = open_workbook(source)?;
    let sheets = workbook.sheets_metadata().to_vec();
    let sheets = sheets
        .iter()
        .filter(|sheet| sheet.typ == SheetType::WorkSheet);
    if let Some(name) = &options.sheet {
        let names = sheets.map(|sheet| sheet.name.as_str());
        if !names.clone().any(|known| known == name) {
            let fault = format!("names {name:?}, which the workbook does not have");
            return Err(invalid_option("sheet", fault).suggest(name, names));
        }
        return Sheet::read(&mut workbook, name, source, keep_going);
    }
    let visible = sheets.filter(|sheet| sheet.visible == SheetVisible::Visible);
    let names: Vec<&str> = visible.map(|sheet| sheet.name.as_str()).collect();
    for name in &names {
        let (sheet, mut notes) = Sheet::read(&mut workbook, name, source, keep_going)?;
        if sheet.rows.is_empty() {
            continue;
        }
        if names.len() > 1 {
            let message = format!(
                "read sheet {name:?} of {names:?}; {} names another",
                option("sheet")
            );
            let note = Diagnostic::new(codes::PULSE_IMPORT_SHEET_CHOSEN, message);
            notes.push(note.with("sheet", name).with("sheets", &names));
        }
        return Ok((sheet, notes));
    }
    let message = format!(
        "no visible sheet has data; check the workbook, or set {}",
        option("sheet")
    );
    Err(Diagnostic::new(
        codes::PULSE_IMPORT_SCHEMA_AMBIGUOUS,
        message,
    ))
}

/// Goes by the content, since programs often give one kind the extension of another.
fn open_workbook(source: &Source) -> Result<Workbook> {
    let file = Positioned::new(source)?;
    let reader = BufReader::with_capacity(1 << 16, file.clone());
    if file.starts_with(b"\xd0\xcf\x11\xe0") {
        return guarded(source, || Xls::new(reader)).map(Sheets::Xls);
    }
    if !file.starts_with(b"PK") {
        return Err(damaged(source, "it is not a workbook"));
    }
    let mut archive = guarded(source, || ZipArchive::new(BufReader::new(file.clone())))?;
    let sizes = (0..archive.len()).map(|entry| {
        guarded(source, || {
            archive.by_index_raw(entry).map(|entry| entry.size())
        })
    });
    let sizes = sizes.collect::<Result<Vec<u64>>>()?;
    check_unpacked(sizes.into_iter().fold(0, u64::saturating_add), file.size)?;
    if archive.index_for_name("content.xml").is_some() {
        guarded(source, || Ods::new(reader)).map(Sheets::Ods)
    } else if archive.index_for_name("xl/workbook.bin").is_some() {
        guarded(source, || Xlsb::new(reader)).map(Sheets::Xlsb)
    } else {
        guarded(source, || Xlsx::new(reader)).map(Sheets::Xlsx)
    }
}

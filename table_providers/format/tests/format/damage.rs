//! Damage gives a coded error: never a panic, and never an allocation sized by a false count.

use proptest::prelude::*;
use proptest::sample::Index;
use pulse_diagnostics::codes;

use crate::archives::archive;
use crate::bytes::*;
use crate::tables::{seeded, tables};
use crate::version_two::{grouped, vector_and_zone};
use crate::{decode, encode, open, refusal};

#[test]
fn a_file_is_recognised_by_its_first_bytes() {
    assert_eq!(refusal(b"region,sales\nnorth,1\n"), codes::ENCODING_INVALID);
    assert_eq!(
        refusal(&hex("28 B5 2F FD 00 00 00 00 00")),
        codes::PULSE_COHORT_COMPRESSED
    );
    let later = decode(b"PULSE\0\0\0\x03\0\0").unwrap_err();
    assert_eq!(later.details["version"], 3);
    let unknown = decode(&file(&[field(22, false, "n", 0)], &[], &[])).unwrap_err();
    assert_eq!(
        (&unknown.details["byte"], &unknown.details["field_index"]),
        (&22.into(), &0.into())
    );
}

#[test]
fn a_cut_is_refused_unless_it_falls_between_records() {
    for bytes in [vector_and_zone(), grouped()] {
        let cohort = open(&bytes).unwrap();
        let first_record = bytes.len() - cohort.record_count() as usize * cohort.stride();
        for length in 0..bytes.len() {
            let is_between =
                length >= first_record && (length - first_record).is_multiple_of(cohort.stride());
            let fault = decode(&bytes[..length]).err().map(|fault| fault.code);
            assert_eq!(
                fault,
                (!is_between).then_some(codes::ENCODING_INVALID),
                "{length} bytes"
            );
        }
    }
}

#[test]
fn every_cut_of_an_archive_is_refused() {
    let bytes = archive();
    for length in 4..bytes.len() {
        assert_eq!(
            refusal(&bytes[..length]),
            codes::PULSE_ARCHIVE_CORRUPT,
            "{length} bytes"
        );
    }
}

/// Eight bytes of ones make any count or length vast, and trusting one would end the process.
#[test]
fn no_count_is_trusted() {
    for bytes in [vector_and_zone(), grouped(), archive()] {
        for (start, width) in (0..bytes.len()).flat_map(|start| [(start, 4), (start, 8)]) {
            let mut damaged = bytes.clone();
            damaged[start..bytes.len().min(start + width)].fill(0xFF);
            assert_coded(&damaged);
        }
    }
}

/// An archive has checksums, so it must either be refused or read as it was.
#[test]
fn no_flipped_bit_changes_what_an_archive_holds() {
    let bytes = archive();
    let whole = decode(&bytes).unwrap();
    for bit in 0..bytes.len() * 8 {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        if let Ok(columns) = decode(&damaged) {
            assert_eq!(
                columns,
                whole,
                "bit {} of byte {} of {}",
                bit % 8,
                bit / 8,
                bytes.len()
            );
        }
    }
}

fn assert_coded(bytes: &[u8]) {
    if let Err(fault) = decode(bytes) {
        assert!(
            ![codes::SERVICE_INTERNAL, codes::DATA_FILE].contains(&fault.code),
            "{fault}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn changed_bytes_never_panic(
        table in tables(true),
        changes in prop::collection::vec(any::<[(Index, u8); 2]>(), 50),
    ) {
        for bytes in [encode(&table).unwrap(), vector_and_zone(), grouped(), archive()] {
            for pair in &changes {
                let mut damaged = bytes.clone();
                for (place, mask) in pair {
                    damaged[place.index(bytes.len())] ^= mask;
                }
                assert_coded(&damaged);
            }
        }
    }
}

//! A small survey as an SPSS file, put together record by record without the crate's writer.

use std::io::Write;

use flate2::write::ZlibEncoder;

const SYSMIS: f64 = f64::MIN;
/// 2025-07-04 in seconds since 1582-10-14.
const JULY_4: f64 = 13_970_966_400.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Packing {
    Plain = 0,
    Bytecode = 1,
    Zlib = 2,
}

pub struct Sav {
    bytes: Vec<u8>,
    is_big: bool,
}

/// 300 bytes, so it needs a second segment.
pub fn essay() -> String {
    "0123456789".repeat(30)
}

/// In windows-1252.
pub fn survey(is_big: bool, packing: Packing) -> Vec<u8> {
    let mut sav = Sav {
        bytes: b"$FL2".to_vec(),
        is_big,
    };
    sav.padded(b"@(#) SPSS DATA FILE", 60);
    sav.integers(&[2, -1, packing as i32, 4, 3]);
    sav.number(100.0);
    sav.padded(b"04 Jul 2509:30:00A survey", 84);
    sav.variables();
    sav.extensions();
    sav.integers(&[999, 0]);
    sav.data(packing);
    sav.bytes
}

impl Sav {
    fn ordered<const N: usize>(&self, mut little: [u8; N]) -> [u8; N] {
        if self.is_big {
            little.reverse();
        }
        little
    }

    fn spelled(&self, integers: &[i32]) -> Vec<u8> {
        integers
            .iter()
            .flat_map(|integer| self.ordered(integer.to_le_bytes()))
            .collect()
    }

    fn integers(&mut self, integers: &[i32]) {
        self.bytes.extend(self.spelled(integers));
    }

    fn number(&mut self, number: f64) {
        self.bytes.extend(self.ordered(number.to_le_bytes()));
    }

    fn padded(&mut self, text: &[u8], width: usize) {
        self.bytes
            .extend(text.iter().chain(&[b' '; 256]).take(width));
    }

    fn variable(
        &mut self,
        name: &str,
        width: i32,
        format: i32,
        label: &[u8],
        missing: (i32, &[f64]),
    ) {
        let format = format << 16 | 8 << 8;
        self.integers(&[
            2,
            width,
            (!label.is_empty()).into(),
            missing.0,
            format,
            format,
        ]);
        self.padded(name.as_bytes(), 8);
        if !label.is_empty() {
            self.integers(&[label.len() as i32]);
            self.padded(label, label.len().next_multiple_of(4));
        }
        missing.1.iter().for_each(|code| self.number(*code));
        for _ in 1..(width + 7) / 8 {
            self.variable("", -1, 0, b"", (0, &[]));
        }
    }

    fn labels(&mut self, index: i32, labels: &[(f64, &[u8])]) {
        self.integers(&[3, labels.len() as i32]);
        for (code, label) in labels {
            self.number(*code);
            self.bytes.push(label.len() as u8);
            self.padded(label, (label.len() + 1).next_multiple_of(8) - 1);
        }
        self.integers(&[4, 1, index]);
    }

    fn variables(&mut self) {
        let none = (0, &[][..]);
        self.variable("DRINK", 0, 5, b"Usual caf\xE9 order", (1, &[9.0]));
        self.variable("SCORE", 0, 5, b"Score", none);
        self.variable("INCOME", 0, 5, b"", (-3, &[-9.0, -1.0, 999.0]));
        self.variable("WT", 0, 5, b"", none);
        self.variable("BORN", 0, 20, b"", none);
        self.variable("SEEN", 0, 22, b"", none);
        self.variable("TV", 0, 5, b"", none);
        self.variable("WEB", 0, 5, b"", none);
        self.variable("TOWN", 10, 1, b"", none);
        self.variable("ESSAY", 255, 1, b"", none);
        self.variable("ESSAY0", 48, 1, b"", none);
        self.labels(
            1,
            &[
                (3.0, b"Other"),
                (1.0, b"Th\xE9"),
                (2.0, b"Other"),
                (9.0, b"Refused"),
            ],
        );
        self.labels(2, &[(10.0, b"Best")]);
        self.labels(3, &[(-1.0, b"Not asked")]);
    }

    fn extension(&mut self, subtype: i32, body: &[u8]) {
        self.integers(&[7, subtype, 1, body.len() as i32]);
        self.bytes.extend(body);
    }

    fn extensions(&mut self) {
        self.extension(
            7,
            b"$media=D1 1 10 Media used tv web\n$both=C 0  drink score\n",
        );
        self.extension(13, b"DRINK=usual_drink\tTOWN=HomeTown");
        self.extension(14, b"ESSAY=00300\0\t");
        self.extension(18, b"SCORE:Unit('points/10'\n)/WT:$@Role('0'\n)");
        self.extension(20, b"windows-1252");
        let counted = |text: &[u8]| [&self.spelled(&[text.len() as i32]), text].concat();
        let labels = [
            counted(b"HomeTown"),
            self.spelled(&[10, 1]),
            counted(b"TRD       "),
            counted(b"Trondheim"),
        ];
        let missing = [counted(b"HomeTown"), vec![1], counted(b"none    ")];
        self.extension(21, &labels.concat());
        self.extension(22, &missing.concat());
        self.extension(404, b"of a later version");
    }

    fn data(&mut self, packing: Packing) {
        let essay = essay();
        let cases: [([f64; 8], &[u8], &[u8]); 3] = [
            (
                [1.0, 3.0, 52_000.5, 1.5, JULY_4, JULY_4 + 60.25, 1.0, 1.0],
                b"TRD",
                essay.as_bytes(),
            ),
            (
                [9.0, 10.0, -1.0, 0.5, SYSMIS, JULY_4, 0.0, SYSMIS],
                b"Troms\xF8",
                b"",
            ),
            (
                [7.0, 4.0, SYSMIS, 1.0, JULY_4, SYSMIS, SYSMIS, SYSMIS],
                b"none",
                b" x",
            ),
        ];
        let mut elements: Vec<(u8, [u8; 8])> = Vec::new();
        for (numbers, town, essay) in cases {
            elements.extend(numbers.map(|number| {
                let is_small = number.fract() == 0.0 && number.abs() < 99.0;
                let code = if is_small {
                    (number + 100.0) as u8
                } else if number == SYSMIS {
                    255
                } else {
                    253
                };
                (code, self.ordered(number.to_le_bytes()))
            }));
            let (first, second) = essay.split_at(essay.len().min(255));
            for (text, width) in [(town, 16), (first, 256), (second, 48)] {
                let mut text = text.to_vec();
                text.resize(width, b' ');
                let coded = |part: &[u8; 8]| (if part == b"        " { 254 } else { 253 }, *part);
                elements.extend(text.as_chunks().0.iter().map(coded));
            }
        }
        if packing == Packing::Plain {
            return self
                .bytes
                .extend(elements.iter().flat_map(|(_, bytes)| bytes));
        }
        let mut runs = Vec::new();
        // Seven to a run leaves room for the code that means nothing.
        for run in elements
            .chunks(8)
            .flat_map(|run| run.chunks(if self.is_big { 7 } else { 8 }))
        {
            runs.extend(run.iter().map(|(code, _)| *code).chain([0; 8]).take(8));
            runs.extend(
                run.iter()
                    .filter(|(code, _)| *code == 253)
                    .flat_map(|(_, bytes)| bytes),
            );
        }
        if packing == Packing::Bytecode {
            return self.bytes.extend(runs);
        }
        let deflated = runs.chunks(101).flat_map(|block| {
            let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(block).unwrap();
            encoder.finish().unwrap()
        });
        let (blocks, start): (Vec<u8>, _) = (deflated.collect(), self.bytes.len());
        for offset in [start, start + 24 + blocks.len(), 24] {
            self.bytes
                .extend(self.ordered((offset as u64).to_le_bytes()));
        }
        self.bytes.extend(blocks);
        self.bytes.extend([0; 24]);
    }
}

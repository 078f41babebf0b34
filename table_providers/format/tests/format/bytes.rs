//! The parts of a file, put together without the crate's own encoder.

pub const U8: u8 = 0;
pub const U16: u8 = 1;
pub const U4: u8 = 6;
pub const BOOL: u8 = 8;
pub const CATEGORY: u8 = 9;
pub const DECIMAL: u8 = 12;
pub const SET: u8 = 13;
pub const VECTOR_F32: u8 = 20;

pub fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_le_bytes(), text.as_bytes()].concat()
}

/// A descriptor whose byte offset is 0, as in some real files.
pub fn field(type_byte: u8, nullable: bool, name: &str, bit: u8) -> Vec<u8> {
    let rest = [0, 0, 0, 0, bit, 0, 0, 0, 0];
    [&[type_byte, nullable.into()], &text(name)[..], &rest].concat()
}

pub fn labelled(type_byte: u8, nullable: bool, name: &str, labels: &[&str]) -> Vec<u8> {
    let mut bytes = field(type_byte, nullable, name, 0);
    bytes.extend((labels.len() as u32).to_le_bytes());
    bytes.extend(labels.iter().flat_map(|label| text(label)));
    bytes
}

/// Version 2 if there are `sections`, each a tag, flags and a body.
pub fn file(fields: &[Vec<u8>], sections: &[(u8, u8, &[u8])], records: &[u8]) -> Vec<u8> {
    let mut bytes = b"PULSE\0\0\0".to_vec();
    bytes.extend([
        if sections.is_empty() { 1 } else { 2 },
        fields.len() as u8,
        0,
    ]);
    bytes.extend(fields.concat());
    if !sections.is_empty() {
        let mut payload = vec![sections.len() as u8, 0];
        for (tag, flags, body) in sections {
            payload.extend([*tag, 0, *flags]);
            payload.extend((body.len() as u64).to_le_bytes());
            payload.extend(*body);
        }
        bytes.extend((payload.len() as u64).to_le_bytes());
        bytes.extend(payload);
    }
    bytes.extend(records);
    bytes
}

/// Reads pairs of hexadecimal digits, up to a `#` on each line.
pub fn hex(listing: &str) -> Vec<u8> {
    let lines = listing.lines().filter_map(|line| line.split('#').next());
    let pairs = lines.flat_map(str::split_whitespace);
    pairs
        .map(|pair| u8::from_str_radix(pair, 16).unwrap())
        .collect()
}

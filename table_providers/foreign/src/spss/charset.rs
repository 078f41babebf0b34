//! The character set of a file's text.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering};

use encoding_rs::*;
use pulse_diagnostics::{Diagnostic, Result, codes};

use super::unpadded;

/// Windows code pages. An encoding's first entry is the one that is written.
const CODE_PAGES: [(i32, &Encoding); 29] = [
    (65001, UTF_8),
    (874, WINDOWS_874),
    (932, SHIFT_JIS),
    (936, GBK),
    (949, EUC_KR),
    (950, BIG5),
    (1250, WINDOWS_1250),
    (1251, WINDOWS_1251),
    (1252, WINDOWS_1252),
    (1253, WINDOWS_1253),
    (1254, WINDOWS_1254),
    (1255, WINDOWS_1255),
    (1256, WINDOWS_1256),
    (1257, WINDOWS_1257),
    (1258, WINDOWS_1258),
    (10000, MACINTOSH),
    (20866, KOI8_R),
    (28591, WINDOWS_1252),
    (28592, ISO_8859_2),
    (28594, ISO_8859_4),
    (28595, ISO_8859_5),
    (28596, ISO_8859_6),
    (28597, ISO_8859_7),
    (28598, ISO_8859_8),
    (28599, WINDOWS_1254),
    (28605, ISO_8859_15),
    (51932, EUC_JP),
    (51949, EUC_KR),
    (54936, GB18030),
];

pub(crate) struct Charset {
    pub encoding: &'static Encoding,
    /// Only in a file that declares its encoding is a broken last character taken for a cut
    /// one. Elsewhere it is the sign of a wrong encoding.
    pub is_declared: bool,
    cut_texts: AtomicUsize,
}

pub(super) fn of_code_page(page: i32) -> Option<&'static Encoding> {
    let found = CODE_PAGES.iter().find(|(known, _)| *known == page);
    found.map(|(_, encoding)| *encoding)
}

impl Charset {
    pub fn new(encoding: &'static Encoding) -> Self {
        Self {
            encoding,
            is_declared: false,
            cut_texts: AtomicUsize::new(0),
        }
    }

    pub fn named(name: &str) -> Result<Self> {
        let page = name.trim_start_matches(|letter: char| !letter.is_ascii_digit());
        Encoding::for_label(name.as_bytes())
            .or_else(|| of_code_page(page.parse().ok()?))
            .filter(|encoding| encoding.is_ascii_compatible())
            .map(Self::new)
            .ok_or_else(|| {
                let message = format!(
                    "the character set {name:?} is not supported in SPSS files; set `charset` to one such as UTF-8 or windows-1252"
                );
                Diagnostic::new(codes::PULSE_SPSS_CHARSET_UNSUPPORTED, message)
                    .with("charset", name)
            })
    }

    /// 3 stands for any 8-bit set; the name is written too.
    pub fn code_page(&self) -> i32 {
        let found = CODE_PAGES.iter().find(|(_, known)| *known == self.encoding);
        found.map_or(3, |(page, _)| *page)
    }

    /// Decodes padded text. SPSS cuts text at a count of bytes, even within a character, so a
    /// text of `full` bytes or more may end in part of one, which is dropped and counted.
    pub fn decode<'a>(&self, bytes: &'a [u8], full: usize) -> Result<Cow<'a, str>> {
        let bytes = unpadded(bytes);
        let whole = |bytes: &'a [u8]| {
            self.encoding
                .decode_without_bom_handling_and_without_replacement(bytes)
        };
        if let Some(text) = whole(bytes) {
            return Ok(text);
        }
        if self.is_declared && bytes.len() >= full {
            let mut decoder = self.encoding.new_decoder_without_bom_handling();
            let mut text = String::with_capacity(bytes.len() * 3 + 16);
            let (outcome, _) =
                decoder.decode_to_string_without_replacement(bytes, &mut text, false);
            if outcome == DecoderResult::InputEmpty {
                self.cut_texts.fetch_add(1, Ordering::Relaxed);
                return Ok(text.into());
            }
        }
        let message = format!(
            "the text {:?} is not {}; set `charset` to the file's encoding, such as windows-1252",
            String::from_utf8_lossy(&bytes[..bytes.len().min(60)]),
            self.encoding.name()
        );
        Err(Diagnostic::new(codes::PULSE_SPSS_CHARSET_INVALID, message)
            .with("charset", self.encoding.name()))
    }

    /// Decodes a label. The shortest limit that SPSS has had on one is 60 bytes.
    pub fn label(&self, bytes: &[u8]) -> Result<String> {
        self.decode(bytes, 60).map(Cow::into_owned)
    }

    pub fn cut_note(&self) -> Option<Diagnostic> {
        let count = self.cut_texts.load(Ordering::Relaxed);
        let message = format!(
            "{count} texts were saved cut off within their last character, which is left out"
        );
        (count > 0)
            .then(|| Diagnostic::new(codes::PULSE_SPSS_TEXT_CUT, message).with("count", count))
    }

    pub fn encode<'a>(&self, text: &'a str) -> Result<Cow<'a, [u8]>> {
        let (bytes, _, is_lossy) = self.encoding.encode(text);
        if is_lossy {
            let start: String = text.chars().take(60).collect();
            let name = self.encoding.name();
            let message = format!("{name} cannot spell {start:?}; set `charset` to UTF-8");
            return Err(
                Diagnostic::new(codes::PULSE_SPSS_CHARSET_UNENCODABLE, message)
                    .with("charset", name),
            );
        }
        Ok(bytes)
    }

    /// The longest start of `text` that takes at most `limit` bytes.
    pub fn encode_within(&self, text: &str, limit: usize) -> Result<Vec<u8>> {
        let end = text.char_indices().nth(limit);
        let mut text = &text[..end.map_or(text.len(), |(end, _)| end)];
        loop {
            let bytes = self.encode(text)?;
            if bytes.len() <= limit {
                return Ok(bytes.into_owned());
            }
            text = &text[..text.floor_char_boundary(text.len() - 1)];
        }
    }
}

use std::fmt;

use serde::{Serialize, Serializer};

macro_rules! field_types {
    ($($variant:ident = $byte:literal, $name:literal, $width:literal;)*) => {
        /// A stored type. The discriminant is its byte in a field descriptor.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum FieldType { $($variant = $byte),* }

        impl FieldType {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            /// Bytes in a record; for a vector, bytes of one element.
            pub fn width(self) -> usize {
                match self { $(Self::$variant => $width),* }
            }
        }
    };
}

field_types! {
    U8 = 0, "u8", 1;
    U16 = 1, "u16", 2;
    U32 = 2, "u32", 4;
    U64 = 3, "u64", 8;
    F32 = 4, "f32", 4;
    F64 = 5, "f64", 8;
    U4 = 6, "u4", 1;
    Date = 7, "date", 4;
    Bool = 8, "packed_bool", 1;
    Category8 = 9, "categorical_u8", 1;
    Category16 = 10, "categorical_u16", 2;
    Category32 = 11, "categorical_u32", 4;
    Decimal = 12, "decimal128", 16;
    Set8 = 13, "set_u8", 1;
    Set16 = 14, "set_u16", 2;
    Set32 = 15, "set_u32", 4;
    Set64 = 16, "set_u64", 8;
    DateTime = 17, "datetime", 8;
    Set128 = 18, "set_u128", 16;
    Set256 = 19, "set_u256", 32;
    VectorF32 = 20, "vec_f32", 4;
    VectorF64 = 21, "vec_f64", 8;
}

impl FieldType {
    pub fn from_byte(byte: u8) -> Option<Self> {
        Self::ALL.get(usize::from(byte)).copied()
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|candidate| candidate.name() == name)
    }

    pub fn is_category(self) -> bool {
        matches!(self, Self::Category8 | Self::Category16 | Self::Category32)
    }

    pub fn is_set(self) -> bool {
        use FieldType::*;
        matches!(self, Set8 | Set16 | Set32 | Set64 | Set128 | Set256)
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Self::VectorF32 | Self::VectorF64)
    }

    /// The most labels that a category or set of this type holds; `None` for other types.
    pub fn label_capacity(self) -> Option<usize> {
        match self {
            Self::Category8 => Some(1 << 8),
            Self::Category16 => Some(1 << 16),
            Self::Category32 => Some(u32::MAX as usize),
            _ => self.is_set().then(|| self.width() * 8),
        }
    }
}

impl fmt::Display for FieldType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl Serialize for FieldType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

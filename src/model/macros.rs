//! Macros that define types which are written as text. Each type has one parser, which serves the
//! command line, MCP and the ledger's files.

/// Gives a type with `Display` and `FromStr` its serde form and JSON schema: a string.
macro_rules! as_text {
    ($type:ident) => {
        as_text!($type, { "type": "string" });
    };
    ($type:ident, $schema:tt) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D>(from: D) -> std::result::Result<Self, D::Error>
            where
                D: serde::Deserializer<'de>,
            {
                $crate::model::text::deserialize_with(from, str::parse)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

/// Defines an enum of keywords, each with optional aliases, along with `ALL`, `name` and a parser.
/// The parser ignores case, and accepts `-` or a space for `_`.
macro_rules! keywords {
    (
        $(#[$doc:meta])*
        pub enum $type:ident($noun:literal) {
            $($(#[$variant_doc:meta])* $variant:ident = $name:literal $(| $alias:literal)*,)+
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
        #[display("{}", self.name())]
        pub enum $type {
            $($(#[$variant_doc])* $variant,)+
        }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::model::Error;

            fn from_str(text: &str) -> $crate::model::Result<Self> {
                if let Some(exact) = Self::ALL.iter().find(|word| word.name() == text) {
                    return Ok(*exact);
                }
                let word = text.trim().to_ascii_lowercase();
                match word.replace(['-', ' '], "_").as_str() {
                    $($name $(| $alias)* => Ok(Self::$variant),)+
                    _ => Err($crate::model::Error::invalid(format!(
                        "unknown {} {}; use one of {}",
                        $noun,
                        $crate::model::text::quoted(text),
                        $crate::model::text::list(Self::ALL),
                    ))),
                }
            }
        }

        as_text!($type, { "enum": [$($name),+] });
    };
}

/// Defines a string type that `$check` validates and normalizes once, when it is parsed.
macro_rules! checked_text {
    ($(#[$doc:meta])* pub struct $type:ident($check:path);) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
        pub struct $type(String);

        impl $type {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::model::Error;

            fn from_str(text: &str) -> $crate::model::Result<Self> {
                $check(text).map(Self)
            }
        }

        as_text!($type);
    };
}

//! Enums whose variants each have one public spelling.

/// Declares an enum whose spellings serve for `Display`, serde and parsing alike. Each spelling is
/// written once here, and handed to both `serde` and `strum`.
macro_rules! spelled_enum {
    (
        $(#[$meta:meta])*
        pub enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $spelling:literal,)+ }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
        pub enum $name {
            $(
                $(#[$variant_meta])*
                #[serde(rename = $spelling)]
                #[strum(serialize = $spelling)]
                $variant,
            )+
        }

        impl $name {
            /// Every variant, in order.
            pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

            /// The public spelling.
            pub fn as_str(self) -> &'static str {
                self.into()
            }

            /// The variant with this spelling.
            pub fn parse(text: &str) -> Option<Self> {
                text.parse().ok()
            }
        }
    };
}

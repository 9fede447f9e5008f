//! What the schemas of several objects share.

use utoipa::openapi::{ObjectBuilder, Type};

/// The schema of a text that is one of `values`.
pub(crate) fn spellings(values: &[impl ToString]) -> ObjectBuilder {
    ObjectBuilder::new()
        .schema_type(Type::String)
        .enum_values(Some(values.iter().map(ToString::to_string)))
}

//! What to say of a part that this build has left out.

pub(crate) fn lack(feature: &str) -> String {
    format!("this `gc` was built without the `{feature}` feature")
}

pub(crate) fn remedy(feature: &str) -> String {
    format!("install one with `cargo install --locked --path cli --features {feature}`")
}

//! The OpenAPI document: what the handlers declare, and what the guard adds to all of them.

use utoipa::{
    PartialSchema, ToSchema,
    openapi::{
        Content, Info, ObjectBuilder, OpenApi, Ref, Required, ResponseBuilder, Type,
        path::{Operation, ParameterBuilder, ParameterIn},
        security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
    },
};

use super::{
    guard::{CSRF_HEADER, HEALTH},
    refusal::Refusal,
    routes,
};

const SCHEME: &str = "token";

/// The document that `/openapi.json` serves.
pub fn openapi() -> OpenApi {
    let mut document = routes::router().into_openapi();
    document.info = Info::new("gc", env!("CARGO_PKG_VERSION"));
    let components = document.components.get_or_insert_default();
    components.schemas.insert(Refusal::name().into(), Refusal::schema());
    components.add_security_scheme(SCHEME, SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    for (path, item) in &mut document.paths.paths {
        let mut writes = [&mut item.post, &mut item.put, &mut item.patch, &mut item.delete];
        writes.iter_mut().flat_map(|it| it.as_mut()).for_each(require_csrf_header);
        for operation in writes.into_iter().chain([&mut item.get]).flatten() {
            operation.security = (path != HEALTH)
                .then(|| vec![SecurityRequirement::new(SCHEME, Vec::<String>::new())]);
            for (statuses, meaning) in [("4XX", "It was refused"), ("5XX", "It failed")] {
                let body = Content::new(Some(Ref::from_schema_name(Refusal::name())));
                let response =
                    ResponseBuilder::new().description(meaning).content("application/json", body);
                operation.responses.responses.insert(statuses.into(), response.into());
            }
        }
    }
    document
}

fn require_csrf_header(operation: &mut Operation) {
    let header = ParameterBuilder::new()
        .name(CSRF_HEADER)
        .parameter_in(ParameterIn::Header)
        .required(Required::True)
        .description(Some("Any text. It shows that no web form sent the request."))
        .schema(Some(ObjectBuilder::new().schema_type(Type::String).min_length(Some(1))));
    operation.parameters.get_or_insert_default().push(header.build().into());
}

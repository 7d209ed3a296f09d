//! Reading where a request is for, and removing what was meant only for the proxy.

use hyper::{
    HeaderMap, Method, Request, StatusCode,
    header::{self, HeaderName, HeaderValue},
};

use super::refusal::Refusal;
use crate::config::Endpoint;

/// Where a request to the proxy asks to go.
pub fn target<B>(request: &Request<B>) -> Result<Endpoint, Refusal> {
    let uri = request.uri();
    let usual_port = match (request.method() == Method::CONNECT, uri.scheme_str()) {
        (true, None) => None,
        (false, Some("http" | "ws")) => Some(80),
        (false, Some("https" | "wss")) => Some(443),
        _ => {
            return Err(Refusal::malformed(
                "this is a proxy, which takes CONNECT or a whole http URL",
            ));
        }
    };
    let authority = uri.authority().map_or("", |authority| authority.as_str());
    // Some clients leave the URL's login in.
    let host = authority
        .rsplit_once('@')
        .filter(|_| usual_port.is_some())
        .map_or(authority, |(_, host)| host);
    Endpoint::parse(host, usual_port).map_err(Refusal::malformed)
}

/// Servers route by the Host header, so it must name the host that was allowed.
pub fn require_host<B>(request: &Request<B>, endpoint: &Endpoint) -> Result<(), Refusal> {
    let names_endpoint =
        |authority: &str| Endpoint::parse(authority, Some(endpoint.port)).as_ref() == Ok(endpoint);
    let mut hosts = request.headers().get_all(header::HOST).iter();
    let agreed = hosts
        .next()
        .is_none_or(|host| host.to_str().is_ok_and(names_endpoint))
        && hosts.next().is_none()
        && (request.uri().authority().is_none() || target(request).as_ref() == Ok(endpoint))
        && request.method() != Method::CONNECT;
    agreed.then_some(()).ok_or_else(|| {
        Refusal::new(
            StatusCode::MISDIRECTED_REQUEST,
            format!("this connection is to {endpoint}, and the request names another host"),
        )
    })
}

/// Removes the headers that concern one hop. A WebSocket upgrade is kept, and reported.
pub fn strip_hop_headers(headers: &mut HeaderMap) -> bool {
    let websocket = headers
        .get(header::UPGRADE)
        .is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"));
    let listed: Vec<HeaderName> = (headers.get_all(header::CONNECTION).iter())
        .flat_map(HeaderValue::to_str)
        .flat_map(|names| names.split(','))
        .flat_map(|name| name.trim().parse())
        .collect();
    for name in listed {
        headers.remove(name);
    }
    for name in [
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "upgrade",
    ] {
        headers.remove(name);
    }
    if websocket {
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
    }
    websocket
}

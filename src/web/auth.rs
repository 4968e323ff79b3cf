//! Checks the host, the origin and the token or cookie of every request to the server.

use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use sha2::{Digest, Sha256};

const ON_EVERY_RESPONSE: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; \
         connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

/// Decides whether a request comes from the browser that this server was opened in.
pub struct Auth {
    /// The server's address, as a browser writes it in the Host header.
    host: String,
    /// Cookies are shared between ports, so each server's has a name of its own.
    cookie_name: String,
    session: String,
    token: String,
    /// A token that works only once, for the browser that we start. Other users can read a
    /// command's arguments, so they might see it.
    token_for_opening: Mutex<Option<String>>,
}

fn secret() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Whether a given value equals a secret. It compares digests, so that the time it takes says
/// nothing about the secret.
fn is_same(given: &str, secret: &str) -> bool {
    Sha256::digest(given) == Sha256::digest(secret)
}

impl Auth {
    pub fn new(port: u16) -> Self {
        Self {
            host: if port == 80 { "127.0.0.1".into() } else { format!("127.0.0.1:{port}") },
            cookie_name: format!("forgeplan-{port}"),
            session: secret(),
            token: secret(),
            token_for_opening: Mutex::default(),
        }
    }

    /// Returns the address to open in a browser, with the token.
    pub fn address(&self) -> String {
        format!("http://{}/?token={}", self.host, self.token)
    }

    /// Returns an address whose token works only once.
    pub fn address_for_one_use(&self) -> String {
        let mut token = self.token_for_opening.lock().unwrap_or_else(PoisonError::into_inner);
        format!("http://{}/?token={}", self.host, token.insert(secret()))
    }

    /// Returns the response to a request that must not reach a handler: a refusal, or the redirect
    /// that exchanges a valid token for a cookie. Returns `None` for a request with a valid cookie.
    fn intercept(&self, request: &Request) -> Option<Response> {
        let refuse = |status: StatusCode, why: &'static str| Some((status, why).into_response());
        let values = |name: HeaderName| {
            let values = request.headers().get_all(name).iter();
            Vec::from_iter(values.map(|value| value.to_str().unwrap_or_default()))
        };
        if values(header::HOST) != [&self.host] {
            return refuse(StatusCode::FORBIDDEN, "Use the address that `forgeplan web` printed.");
        }
        let is_from_here = match values(header::ORIGIN)[..] {
            [] => [Method::GET, Method::HEAD].contains(request.method()),
            [origin] => origin.strip_prefix("http://") == Some(&self.host),
            _ => false,
        };
        if !is_from_here {
            return refuse(StatusCode::FORBIDDEN, "Only forgeplan's own pages may ask this.");
        }
        let token = request.uri().query().and_then(|query| query.strip_prefix("token="));
        if token.is_some_and(|token| self.accept_token(token)) {
            let cookie =
                format!("{}={}; Path=/; HttpOnly; SameSite=Lax", self.cookie_name, self.session);
            return Some(
                ([(header::SET_COOKIE, cookie)], Redirect::to("/inbox.html")).into_response(),
            );
        }
        let cookies = values(header::COOKIE).into_iter().flat_map(|line| line.split(';'));
        let mut cookies = cookies.filter_map(|cookie| cookie.trim().split_once('='));
        if cookies.any(|(name, value)| name == self.cookie_name && is_same(value, &self.session)) {
            return None;
        }
        refuse(
            StatusCode::UNAUTHORIZED,
            "Open the address that `forgeplan web` printed, with its token.",
        )
    }

    /// Whether a token is valid. This uses up the one-time token.
    fn accept_token(&self, token: &str) -> bool {
        let mut once = self.token_for_opening.lock().unwrap_or_else(PoisonError::into_inner);
        is_same(token, &self.token) || once.take_if(|once| is_same(token, once)).is_some()
    }
}

/// Checks a request before any handler sees it, and adds the security headers to the response.
pub async fn guard(State(auth): State<Arc<Auth>>, request: Request, next: Next) -> Response {
    let mut response = match auth.intercept(&request) {
        Some(response) => response,
        None => next.run(request).await,
    };
    for (name, value) in ON_EVERY_RESPONSE {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

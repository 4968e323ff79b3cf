//! The server behind `web`. It serves the site's pages live, and lets a reviewer or a fleet's
//! operator act on them. It acts as the person who started it.

mod actions;
mod auth;
mod editing;
mod page_actions;
mod pulse;
mod views;

use std::collections::HashMap;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Serialize;

use self::actions::{ActionRequest, ActionRunner};
use self::auth::Auth;
use self::pulse::BackgroundFetch;
use crate::model::{Error, ErrorClass, ErrorCode, Result};
use crate::operation::context::{Context, Invocation, PageState};
use crate::pages::templates::{ASSETS, LIVE_ASSETS};

/// The limit on a request's body. It leaves room for a picture, or for a text and the one that it
/// was edited from.
const MOST_BODY_BYTES: usize = 6 << 20;
const LAST_PORT: &str = "web-port";

/// A server that has its port, and is ready to run.
pub struct WebServer {
    listener: TcpListener,
    pub auth: Arc<Auth>,
    invocation: Invocation,
}

/// The state that all request handlers share.
struct App {
    /// The invocation for writes, and for whatever else needs the remote.
    online: Invocation,
    /// The invocation for pages. They are read from the mirror without waiting, and say how old it
    /// is.
    mirror: Invocation,
    background_fetch: BackgroundFetch,
    actions: ActionRunner,
}

type Shared = State<Arc<App>>;
type Parameters = Query<HashMap<String, String>>;

impl WebServer {
    /// Listens on `port` of the loopback address, or else on the port that was last used, or else
    /// on any.
    pub fn bind(cx: &Context, mut invocation: Invocation, port: Option<u16>) -> Result<Self> {
        // A browser keeps unsent texts by port, so the last one is tried first.
        let state = cx.repo().worktree_state();
        let last = state.read(LAST_PORT).and_then(|text| str::from_utf8(&text).ok()?.parse().ok());
        let listen = |port: u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = match port {
            Some(port) => listen(port),
            None => listen(last.unwrap_or(0)).or_else(|_| listen(0)),
        };
        let listener = listener.map_err(|error| {
            Error::invalid(format!("could not listen on port {}: {error}", port.unwrap_or(0)))
                .fix("run it again with another --port, or with none")
        })?;
        let port = listener.local_addr().map_err(Error::internal)?.port();
        let _ = state.write(LAST_PORT, port.to_string().as_bytes());
        invocation.caller.page = Some(PageState::default());
        Ok(Self { listener, auth: Arc::new(Auth::new(port)), invocation })
    }

    /// Serves until the process is ended.
    pub fn run(self) -> Result<()> {
        let mut mirror = self.invocation.clone();
        mirror.options.offline = true;
        let background_fetch = BackgroundFetch::default();
        let actions = ActionRunner::default();
        let router = Router::new()
            .route("/pulse", get(pulse))
            .route("/search", get(search))
            .route("/do/{action}", post(act))
            .route("/preview", post(preview))
            .route("/picture", post(picture))
            .fallback(get(page))
            .layer(DefaultBodyLimit::max(MOST_BODY_BYTES))
            .layer(axum::middleware::from_fn_with_state(self.auth, auth::guard))
            .with_state(Arc::new(App {
                online: self.invocation,
                mirror,
                background_fetch,
                actions,
            }));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let served = runtime.map_err(Error::internal)?.block_on(async {
            self.listener.set_nonblocking(true)?;
            axum::serve(tokio::net::TcpListener::from_std(self.listener)?, router).await
        });
        served.map_err(Error::internal)
    }
}

/// Runs an operation in a thread of its own, since operations block.
async fn in_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|panic| Err(Error::internal(panic)))
}

/// Returns the HTTP status for an error.
fn status_of(error: &Error) -> StatusCode {
    match error.code.class() {
        _ if error.code == ErrorCode::NotFound => StatusCode::NOT_FOUND,
        ErrorClass::Input => StatusCode::BAD_REQUEST,
        ErrorClass::Refusal => StatusCode::CONFLICT,
        ErrorClass::Outside => StatusCode::BAD_GATEWAY,
        ErrorClass::Damage => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

fn as_json(result: Result<impl Serialize>) -> Response {
    match result {
        Ok(answer) => Json(answer).into_response(),
        Err(error) => (status_of(&error), Json(error.to_json())).into_response(),
    }
}

/// Serves a style, a script or a rendered page.
async fn page(State(app): Shared, uri: Uri) -> Response {
    let path = uri.path().trim_start_matches('/').to_owned();
    if let Some((name, text)) = ASSETS.iter().chain(LIVE_ASSETS).find(|(name, _)| *name == path) {
        let kind = if name.ends_with(".css") { "text/css" } else { "text/javascript" };
        return ([(header::CONTENT_TYPE, format!("{kind}; charset=utf-8"))], *text).into_response();
    }
    let rendered = in_thread(move || match views::render(&app.mirror, &app.online, &path) {
        Ok(html) => Ok((StatusCode::OK, html)),
        Err(error) => Ok((status_of(&error), views::render_error(&app.mirror, &path, error)?)),
    });
    match rendered.await {
        Ok((status, html)) => (status, Html(html)).into_response(),
        Err(error) => (status_of(&error), error.message).into_response(),
    }
}

async fn pulse(State(app): Shared) -> Response {
    as_json(in_thread(move || app.background_fetch.pulse(&app.mirror, &app.online)).await)
}

async fn search(State(app): Shared, Query(mut parameters): Parameters) -> Response {
    let query = parameters.remove("q").unwrap_or_default();
    as_json(in_thread(move || views::search(&app.mirror, &query)).await)
}

/// Performs an action that a page has posted.
async fn act(
    State(app): Shared,
    Path(action): Path<String>,
    Json(request): Json<ActionRequest>,
) -> Response {
    as_json(in_thread(move || app.actions.perform(&app.online, &action, request)).await)
}

async fn preview(State(app): Shared, Json(draft): Json<editing::UnsavedText>) -> Response {
    as_json(in_thread(move || editing::preview(&app.mirror, &draft)).await)
}

async fn picture(State(app): Shared, Query(mut parameters): Parameters, bytes: Bytes) -> Response {
    let name = parameters.remove("name").unwrap_or_default();
    as_json(in_thread(move || editing::keep_picture(&app.mirror, &name, bytes.into())).await)
}

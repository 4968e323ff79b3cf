//! A model on loopback that does what a test tells it to. It speaks just enough of each provider's
//! API for the four real coding agents.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use serde_json::{Value, json};

/// What the model answers to one request.
#[derive(Clone)]
pub enum Step {
    Say(String),
    Write {
        file: String,
        line: String,
    },
    Shell(String),
    /// Calls one of forgeplan's MCP tools, by the name of its command.
    Tool(&'static str, Value),
    /// Says that the usage limit is reached, and lifts in ten minutes.
    UsageLimit,
    BadKey,
    NeverAnswer,
}

/// What a request shows of its conversation.
pub struct Conversation {
    /// The name of the program that asks.
    pub agent: &'static str,
    /// The whole request, as JSON.
    pub text: String,
    /// What each of the model's calls of a tool has returned so far, as JSON.
    pub results: Vec<String>,
}

impl Conversation {
    /// Returns the task that the prompt tells the agent to do.
    pub fn task(&self) -> Option<&str> {
        let end = self.text.find(", which is claimed for you")?;
        self.text[..end].rsplit(' ').next()
    }

    /// Returns the first of `calls` that has no result yet, and after all of them, `last_words`.
    pub fn next_of(&self, calls: &[Step], last_words: &str) -> Step {
        calls.get(self.results.len()).cloned().unwrap_or(Step::Say(last_words.into()))
    }
}

/// Starts the model, and returns its address. Each agent has a folder of its name under that.
pub fn start(script: impl Fn(&Conversation) -> Step + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let script = Arc::new(script);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let script = script.clone();
            // An agent may hang up at any point, which is no failure of the test.
            std::thread::spawn(move || serve(stream, &*script).ok());
        }
    });
    address
}

fn serve(stream: TcpStream, script: &dyn Fn(&Conversation) -> Step) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let lines = stream.by_ref().lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n").to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body)?;

    let agent = ["claude", "codex", "gemini", "opencode"]
        .into_iter()
        .find(|agent| head.starts_with(&format!("post /{agent}/")));
    let response = match (agent, serde_json::from_slice(&body)) {
        (Some(agent), Ok(request)) => answer(agent, &request, script),
        // This status makes Codex give up its WebSocket at once.
        _ if head.contains("upgrade: websocket") => Some(Response::json(426, json!({}))),
        _ => Some(Response::json(404, json!({}))),
    };
    let Some(Response { status, headers, body }) = response else {
        return stream.read(&mut [0]).map(drop);
    };
    let length = body.len();
    write!(
        stream.get_mut(),
        "HTTP/1.1 {status} Scripted\r\n{headers}connection: close\r\ncontent-length: {length}\r\n\r\n{body}"
    )
}

struct Response {
    status: u16,
    headers: String,
    body: String,
}

impl Response {
    fn json(status: u16, body: Value) -> Self {
        Self {
            status,
            headers: "content-type: application/json\r\n".into(),
            body: body.to_string(),
        }
    }

    fn event_stream(events: &[Value]) -> Self {
        let mut body = String::new();
        for event in events {
            body.extend(event["type"].as_str().map(|name| format!("event: {name}\n")));
            body += &format!("data: {event}\n\n");
        }
        Self { status: 200, headers: "content-type: text/event-stream\r\n".into(), body }
    }
}

/// Returns the response to a request, or None if the model is never to answer it.
fn answer(
    agent: &'static str,
    request: &Value,
    script: &dyn Fn(&Conversation) -> Step,
) -> Option<Response> {
    // A request without tools asks for a title or for a choice of model, and not for work.
    let is_for_work = agent == "codex" || request["tools"].get(0).is_some();
    let step = match (is_for_work, agent) {
        (true, _) => {
            let mut results = Vec::new();
            collect_results(request, &mut results);
            script(&Conversation { agent, text: request.to_string(), results })
        }
        (false, "gemini") => {
            let choice = json!({ "complexity_reasoning": "A test.", "complexity_score": 90 });
            return Some(Response::json(
                200,
                gemini_content(json!({ "text": choice.to_string() })),
            ));
        }
        (false, _) => Step::Say("A test".into()),
    };
    match (step, agent) {
        (Step::NeverAnswer, _) => None,
        (step, "codex") => Some(for_codex(step)),
        (step, "gemini") => Some(for_gemini(step)),
        (step, _) => Some(for_anthropic_client(step, agent == "opencode", request)),
    }
}

fn collect_results(value: &Value, results: &mut Vec<String>) {
    let is_result = value["type"] == "tool_result"
        || value["type"] == "custom_tool_call_output"
        || value["functionResponse"].is_object();
    match value {
        _ if is_result => results.push(value.to_string()),
        Value::Array(items) => items.iter().for_each(|item| collect_results(item, results)),
        Value::Object(keys) => keys.values().for_each(|item| collect_results(item, results)),
        _ => {}
    }
}

fn unique(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}

fn reset_time() -> i64 {
    chrono::Utc::now().timestamp() + 600
}

/// Answers in Anthropic's format, which Claude Code and OpenCode use with different tools.
fn for_anthropic_client(step: Step, is_opencode: bool, request: &Value) -> Response {
    let error = |status, kind: &str, message: &str| {
        let error = json!({ "type": kind, "message": message });
        Response::json(status, json!({ "type": "error", "error": error }))
    };
    let call = |name: &str, input: Value| {
        let block = json!({ "type": "tool_use", "id": unique("toolu"), "name": name, "input": {} });
        (block, json!({ "type": "input_json_delta", "partial_json": input.to_string() }))
    };
    let (block, delta) = match (step, is_opencode) {
        (Step::Say(text), _) => {
            (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text }))
        }
        (Step::Write { file, line }, false) => {
            call("Write", json!({ "file_path": file, "content": line + "\n" }))
        }
        (Step::Write { file, line }, true) => {
            call("write", json!({ "filePath": file, "content": line + "\n" }))
        }
        (Step::Shell(line), false) => call("Bash", json!({ "command": line })),
        (Step::Shell(line), true) => call("bash", json!({ "command": line, "description": "Run" })),
        (Step::Tool(name, input), false) => {
            call(&format!("mcp__forgeplan__forgeplan_{name}"), input)
        }
        (Step::Tool(name, input), true) => call(&format!("forgeplan_forgeplan_{name}"), input),
        (Step::UsageLimit, _) => {
            let mut response = error(429, "rate_limit_error", "You have reached your rate limit.");
            response.headers += &format!(
                "retry-after: 600\r\nanthropic-ratelimit-unified-status: rejected\r\n\
                 anthropic-ratelimit-unified-reset: {}\r\n",
                reset_time()
            );
            return response;
        }
        (Step::BadKey, _) => return error(401, "authentication_error", "invalid x-api-key"),
        (Step::NeverAnswer, _) => unreachable!(),
    };
    let usage = json!({ "input_tokens": 900, "output_tokens": 100 });
    let stop_reason = if block["type"] == "text" { "end_turn" } else { "tool_use" };
    let message = json!({
        "id": unique("msg"), "type": "message", "role": "assistant", "model": request["model"],
        "content": [], "usage": usage,
    });
    Response::event_stream(&[
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ])
}

/// Answers in OpenAI's format. Codex has one tool, which runs JavaScript that calls the others.
fn for_codex(step: Step) -> Response {
    let call = |name: &str, input: Value| {
        let program = format!("text(await tools.{name}({input}))");
        json!({ "type": "custom_tool_call", "call_id": unique("call"), "name": "exec", "input": program })
    };
    let item = match step {
        Step::Say(text) => {
            let content = json!([{ "type": "output_text", "text": text }]);
            json!({ "type": "message", "id": unique("msg"), "role": "assistant", "content": content })
        }
        Step::Write { file, line } => call(
            "apply_patch",
            format!("*** Begin Patch\n*** Add File: {file}\n+{line}\n*** End Patch").into(),
        ),
        Step::Shell(line) => call("exec_command", json!({ "cmd": line, "login": false })),
        Step::Tool(name, input) => call(&format!("mcp__forgeplan__forgeplan_{name}"), input),
        Step::UsageLimit => {
            let error = json!({ "type": "usage_limit_reached", "resets_at": reset_time() });
            return Response::json(429, json!({ "error": error }));
        }
        Step::BadKey => {
            let error =
                json!({ "code": "invalid_api_key", "message": "Incorrect API key provided." });
            return Response::json(401, json!({ "error": error }));
        }
        Step::NeverAnswer => unreachable!(),
    };
    let id = unique("resp");
    let usage = json!({ "input_tokens": 900, "output_tokens": 100, "total_tokens": 1000 });
    Response::event_stream(&[
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ])
}

/// Answers in Google's format.
fn for_gemini(step: Step) -> Response {
    let error = |code: u16, status: &str, message: &str, detail: Value| {
        let error =
            json!({ "code": code, "status": status, "message": message, "details": [detail] });
        Response::json(code, json!({ "error": error }))
    };
    let call = |name: &str, args: Value| json!({ "functionCall": { "name": name, "args": args }, "thoughtSignature": "dGVzdA==" });
    let part = match step {
        Step::Say(text) => json!({ "text": text }),
        Step::Write { file, line } => {
            call("write_file", json!({ "file_path": file, "content": line + "\n" }))
        }
        Step::Shell(line) => call("run_shell_command", json!({ "command": line })),
        Step::Tool(name, input) => call(&format!("mcp_forgeplan_forgeplan_{name}"), input),
        Step::UsageLimit => {
            let detail = json!({
                "@type": "type.googleapis.com/google.rpc.QuotaFailure",
                "violations": [{ "quotaId": "RequestsPerDay" }],
            });
            return error(429, "RESOURCE_EXHAUSTED", "Your quota is used up.", detail);
        }
        Step::BadKey => {
            let detail = json!({
                "@type": "type.googleapis.com/google.rpc.ErrorInfo",
                "reason": "API_KEY_INVALID",
            });
            return error(400, "INVALID_ARGUMENT", "API key not valid.", detail);
        }
        Step::NeverAnswer => unreachable!(),
    };
    Response::event_stream(&[gemini_content(part)])
}

fn gemini_content(part: Value) -> Value {
    json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": { "promptTokenCount": 900, "candidatesTokenCount": 100, "totalTokenCount": 1000 },
    })
}

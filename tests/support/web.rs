//! A running `forgeplan web`, asked over plain HTTP.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;

use serde_json::{Value, json};

use super::Repo;

pub struct Server {
    pub child: Child,
    pub host: String,
    pub token: String,
    pub cookie: String,
}

pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Server {
    pub fn start(repo: &Repo) -> Self {
        let mut child = repo.command("web --no-open").spawn().unwrap();
        let mut address = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut address).unwrap();
        let (host, token) = address.trim()["http://".len()..].split_once("/?token=").unwrap();
        let mut server =
            Self { child, host: host.into(), token: token.into(), cookie: String::new() };
        let welcome = server.send(&format!("GET /?token={token}"), &[("Host", host)], "");
        assert_eq!(welcome.status, 303);
        assert!(welcome.head.contains("HttpOnly; SameSite=Lax"));
        server.cookie = between(&welcome.head, "set-cookie: ", ";").into();
        server
    }

    pub fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let mut request = format!("{line} HTTP/1.1\r\nConnection: close\r\n");
        for (name, value) in headers {
            request += &format!("{name}: {value}\r\n");
        }
        request += &format!(
            "Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let mut answer = Vec::new();
        // A server that refuses may hang up before it has read all.
        let _ = stream.write_all(request.as_bytes());
        let _ = stream.read_to_end(&mut answer);
        let answer = String::from_utf8(answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    pub fn ask(&self, line: &str, body: &str) -> Answer {
        let origin = format!("http://{}", self.host);
        self.send(
            line,
            &[("Host", &self.host), ("Origin", &origin), ("Cookie", &self.cookie)],
            body,
        )
    }

    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        let answer = self.ask(&format!("GET /{path}"), "");
        assert_eq!(answer.status, 200, "{}", answer.body);
        answer.body
    }

    /// What an approval from the artifact's page would be of, now.
    pub fn shown(&self, id: &str) -> Value {
        let page = self.page(&format!("artifacts/{id}.html"));
        let reading = between(&page, "data-reading=\"", "\"").replace("&quot;", "\"");
        json!({ "reading": serde_json::from_str::<Value>(&reading).unwrap() })
    }

    pub fn act(&self, action: &str, key: &str, arguments: Value, shown: &Value) -> Value {
        let action_request = json!({ "key": key, "arguments": arguments, "shown": shown });
        serde_json::from_str(
            &self.ask(&format!("POST /do/{action}"), &action_request.to_string()).body,
        )
        .unwrap()
    }
}

#[track_caller]
fn between<'t>(text: &'t str, start: &str, end: &str) -> &'t str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

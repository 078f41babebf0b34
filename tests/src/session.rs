use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::workspace::{rows_of, with_cohort};

/// A client of one `pulse mcp` process, in plain JSON-RPC.
pub struct Session {
    server: Child,
    replies: BufReader<ChildStdout>,
    last_id: u64,
    /// Whatever the server has sent that was not a reply.
    pub notifications: Vec<Value>,
}

impl Session {
    pub fn start(mut command: Command) -> Self {
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut session = Self {
            server,
            replies,
            last_id: 0,
            notifications: Vec::new(),
        };
        let client = json!({"name": "tests", "version": "0"});
        session.request(
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}),
        );
        session.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        session
    }

    fn send(&mut self, message: Value) {
        self.server
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{message}\n").as_bytes())
            .unwrap();
    }

    /// The whole JSON-RPC reply.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.send(
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        loop {
            let mut line = String::new();
            self.replies.read_line(&mut line).unwrap();
            let message: Value =
                serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON-RPC: {line:?}"));
            if message["id"] == self.last_id {
                return message;
            }
            self.notifications.push(message);
        }
    }

    /// A tool's envelope, checked to be its only content and to agree with `isError`.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let reply = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let [content] = reply["result"]["content"]
            .as_array()
            .map_or(&[][..], Vec::as_slice)
        else {
            panic!("{reply}")
        };
        let envelope: Value = serde_json::from_str(content["text"].as_str().unwrap()).unwrap();
        assert_eq!(
            reply["result"]["isError"] == true,
            envelope["data"].is_null(),
            "{reply}"
        );
        envelope
    }

    /// The cohort is `data.pulse` unless the request says.
    #[track_caller]
    pub fn process(&mut self, request: Value) -> Value {
        self.call("pulse_process", with_cohort(request))
    }

    /// The rows of a request that must succeed.
    #[track_caller]
    pub fn rows(&mut self, request: Value) -> Value {
        rows_of(self.process(request))
    }
}

impl Drop for Session {
    /// Waiting closes the server's input, which is what ends it.
    fn drop(&mut self) {
        drop(self.server.wait());
    }
}

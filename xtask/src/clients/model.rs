//! A model on loopback that makes the calls of the piece of work, and remembers what it is sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::api::Api;
use super::work;
use crate::Result;

pub struct Model {
    pub address: String,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl Model {
    /// It also writes each request to `folder`.
    pub fn start(api: Api, folder: PathBuf) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let model = Self {
            address: format!("http://{}", listener.local_addr()?),
            requests: Arc::default(),
        };
        let requests = model.requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (folder, requests) = (folder.clone(), requests.clone());
                // A client may open a connection and send nothing.
                std::thread::spawn(move || answer(api, &stream, &folder, &requests).is_ok());
            }
        });
        Ok(model)
    }

    /// Those that offered tools.
    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().map(|requests| requests.clone()).unwrap_or_default()
    }
}

fn answer(api: Api, mut stream: &TcpStream, folder: &Path, requests: &Mutex<Vec<Value>>) -> Result {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(std::io::Result::ok);
    let head: Vec<_> =
        lines.take_while(|line| !line.is_empty()).map(|it| it.to_lowercase()).collect();
    let length =
        head.iter().find_map(|line| line.strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    if !head.first().is_some_and(|line| api.is_endpoint(line)) {
        return Ok(stream.write_all(
            b"HTTP/1.1 404 Not Found\r\nconnection: close\r\ncontent-length: 0\r\n\r\n",
        )?);
    }
    let request: Value = serde_json::from_slice(&body)?;
    let (results, has_tools) = (api.results(&request), !api.offered(&request).is_empty());
    let call = work::next_call(&results).filter(|_| has_tools);
    let mut reply = String::from(
        "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n",
    );
    for event in api.reply(results.len(), call) {
        reply.extend(event["type"].as_str().map(|kind| format!("event: {kind}\n")));
        reply += &format!("data: {event}\n\n");
    }
    if has_tools {
        let mut requests = requests.lock().map_err(|error| error.to_string())?;
        std::fs::write(folder.join(format!("request-{}.json", requests.len())), &body)?;
        requests.push(request);
    }
    Ok(stream.write_all(reply.as_bytes())?)
}

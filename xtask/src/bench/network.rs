//! A download through the proxy, and requests to a server on localhost, beside the same made directly.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use super::{Bench, Row, spawn, timed};
use crate::Result;
use crate::client::Client;

/// Serves itself a thousand requests, each on a new connection.
const REQUESTS: &str = r#"
import http.client, http.server, threading
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()
    def log_message(self, *_): pass
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
def status():
    connection = http.client.HTTPConnection(*server.server_address)
    connection.request("GET", "/")
    return connection.getresponse().status
print(sum(status() for _ in range(1000)))
"#;

pub fn run(bench: &Bench) -> Result {
    let site = format!("site.localhost:{}", serve_megabytes(100)?);
    let url = format!("http://{site}/");
    // `-p` makes it a tunnel, as a download over TLS is.
    let download = ["curl", "-sSp", "--noproxy", "", "-o", "file", "-w", "%{size_download}", &url];
    for (name, argv) in [
        ("a 100 MB download through the proxy / direct", &download[..]),
        ("1,000 requests to a server on localhost / unconfined", &["python3", "-c", REQUESTS]),
    ] {
        let Some(peer) = bench.wants(name).then(|| bench.peer(name, argv[0])).flatten() else {
            continue;
        };
        let root = tempfile::tempdir_in(bench.dir)?;
        let mut client = Client::start(bench.server(&["--connect", &site]).current_dir(&root))?;
        let forget = || _ = std::fs::remove_file(root.path().join("file"));
        let mut inside = || timed(|| client.run(argv)).inspect(|_| forget());
        let mut outside = || {
            spawn(bench.users_command(&peer, &argv[1..]).current_dir(&root)).inspect(|_| forget())
        };
        Row { name, target: 1.3, rounds: 11, same_output: true }
            .compare(1, [&mut inside, &mut outside])?;
    }
    Ok(())
}

/// Answers every request with that many megabytes, and gives the port.
fn serve_megabytes(count: usize) -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (port, megabyte) = (listener.local_addr()?.port(), vec![b'x'; 1_000_000]);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(|line| line.ok()).find(String::is_empty);
            let head = write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {count}000000\r\n\r\n");
            // The client reports a failure.
            let _ = head.and_then(|()| (0..count).try_for_each(|_| stream.write_all(&megabyte)));
        }
    });
    Ok(port)
}

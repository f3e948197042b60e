//! Real Python, Node and cargo under `--dev`, installing from an index that the test serves.
//!
//! The toolchains are those on the tests' own `PATH`. The home folder, with its caches, is a scratch one.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use crate::support::{Client, Scratch, assert_has, finish};

struct User {
    scratch: Scratch,
    /// The host and port that serve the home's folder `index`.
    index: String,
}

impl User {
    fn new() -> Self {
        let (scratch, listener) = (Scratch::new(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (folder, port) = (scratch.path("index"), listener.local_addr().unwrap().port());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                    continue;
                };
                let file = folder.join(&path[1..]);
                let (file, kind) = if file.is_dir() {
                    (file.join("index.html"), "text/html")
                } else {
                    (file, "application/octet-stream")
                };
                let (status, body) =
                    std::fs::read(file).map_or((404, Vec::new()), |body| (200, body));
                let head = format!(
                    "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n\r\n",
                    body.len()
                );
                let _ = stream.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        Self { scratch, index: format!("localhost:{port}") }
    }

    fn with_toolchains(&self, mut command: Command) -> Command {
        let names = ["PATH", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"];
        command.envs(std::env::vars().filter(|(name, _)| names.contains(&name.as_str())));
        command
    }

    #[track_caller]
    fn outside(&self, script: &str) {
        let mut command =
            self.with_toolchains(self.scratch.command_of("/bin/bash", &["-ec", script]));
        command.env("INDEX", &self.index);
        let ran = finish(command);
        assert_eq!(ran.code, 0, "{ran:?}");
    }

    fn serve(&self, options: &[&str]) -> Client {
        let command = self.scratch.command(&[&["mcp", "--dev"], options].concat());
        Client::start(self.with_toolchains(command)).initialized()
    }

    fn serve_online(&self) -> Client {
        self.serve(&["--connect", &self.index])
    }
}

#[test]
#[ignore = "needs python3 with venv; .ci/run runs it"]
fn python_installs_into_a_virtual_environment_and_runs_its_script() {
    let user = User::new();
    user.outside(r#"mkdir -p ~/index/greet ~/wheel/greet-1.dist-info ~/.config/pip; cd ~/wheel
        echo 'def main(): print("hello")' > greet.py; cd greet-1.dist-info; touch RECORD
        printf 'Metadata-Version: 2.1\nName: greet\nVersion: 1\n' > METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > WHEEL
        printf '[console_scripts]\ngreet = greet:main\n' > entry_points.txt; cd ..
        python3 -m zipfile -c ~/index/greet/greet-1-py3-none-any.whl *
        echo '<a href="greet-1-py3-none-any.whl">greet</a>' > ~/index/greet/index.html
        printf "[global]\nindex-url = http://me:CANARY@$INDEX/\ndisable-pip-version-check = true\n" > ~/.config/pip/pip.conf"#);
    let mut client = user.serve_online();
    client.sh("python3 -m venv .venv && .venv/bin/pip install -q greet").fails(0, &[]);
    assert_eq!(client.run(&[".venv/bin/greet"]).ok(), "hello\n");
    assert_eq!(user.serve(&[]).sh(". .venv/bin/activate; greet").ok(), "hello\n");
}

#[test]
#[ignore = "needs python3; .ci/run runs it"]
fn python_has_processes_terminals_and_localhost() {
    let user = User::new();
    user.scratch.write(
        "root/day.py",
        r#"
import http.server, multiprocessing, pty, threading, urllib.request
if __name__ == "__main__":
    for method in ["fork", "spawn", "forkserver"]:
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(method, sum(pool.map(abs, [-1, -2])), flush=True)
    pty.spawn(["python3", "-c", "import os; print(os.isatty(1))"])
    server = http.server.HTTPServer(("", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(urllib.request.urlopen(f"http://localhost:{server.server_port}/day.py").status)
"#,
    );
    let ran = user.serve_online().sh("python3 day.py").fails(0, &[]);
    assert_eq!(ran.stdout, "fork 3\nspawn 3\nforkserver 3\nTrue\r\n200\n");
}

#[test]
#[ignore = "needs node; .ci/run runs it"]
fn node_serves_and_fetches_on_localhost() {
    let script = "require('os').networkInterfaces()
        const server = require('http').createServer((_, reply) => reply.end('hello')).listen(0, async () => {
            console.log(await (await fetch(`http://localhost:${server.address().port}`)).text()); process.exit() })";
    assert_eq!(User::new().serve(&[]).run(&["node", "-e", script]).ok(), "hello\n");
}

#[test]
#[ignore = "needs node and npm; .ci/run runs it"]
fn npm_installs_offline_what_the_user_has_and_the_rest_from_their_mirror() {
    let user = User::new();
    user.outside(r#"mkdir -p ~/index ~/package; printf "registry=http://$INDEX/\naudit=false\nfund=false\nupdate-notifier=false\n" > ~/.npmrc
        for name in one two; do (cd ~
            about="\"name\": \"$name\", \"version\": \"1.0.0\", \"bin\": {\"$name\": \"a.js\"}"
            echo "{$about}" > package/package.json; printf '#!/usr/bin/env node\nconsole.log("%s")' $name > package/a.js
            tar czf index/$name-1.0.0.tgz package; sum=$(sha1sum < index/$name-1.0.0.tgz | cut -c-40)
            dist="{\"tarball\": \"http://$INDEX/$name-1.0.0.tgz\", \"shasum\": \"$sum\"}"
            echo "{\"name\": \"$name\", \"dist-tags\": {\"latest\": \"1.0.0\"}, \"versions\": {\"1.0.0\": {$about, \"dist\": $dist}}}" > index/$name)
        done
        echo {} > package.json; npm install one; rm -r node_modules"#);
    assert_eq!(
        user.serve(&[]).sh("npm ci --offline > /dev/null && node_modules/.bin/one").ok(),
        "one\n"
    );
    user.outside(
        "sed -i /resolved/d package-lock.json; npm ci; rm -r node_modules ~/.cache/agentbox",
    );
    assert_eq!(
        user.serve(&[]).sh("npm ci --offline > /dev/null && node_modules/.bin/one").ok(),
        "one\n"
    );
    assert_eq!(user.serve_online().sh("npm install --silent two && npx two").ok(), "two\n");
}

#[test]
fn cargo_builds_offline_what_the_user_has_fetched_and_then_adds_a_dependency() {
    let user = User::new();
    user.outside(r#"mkdir -p ~/.cargo ~/index/3/{o,t}; echo "{\"dl\": \"http://$INDEX/{crate}.crate\"}" > ~/index/config.json
        printf "[source.crates-io]\nreplace-with = 'own'\n[source.own]\nregistry = 'sparse+http://$INDEX/'\n" > ~/.cargo/config.toml
        package() { mkdir -p $1/src; printf "[package]\nname = '$2'\nversion = '1.0.0'\nedition = '2021'\n" > $1/Cargo.toml; echo "pub const NAME: &str = \"$2\";" > $1/src/lib.rs; }
        for name in one two; do (cd ~; package $name-1.0.0 $name; tar czf index/$name.crate $name-1.0.0
            sum=$(sha256sum < index/$name.crate | cut -c-64)
            echo "{\"name\": \"$name\", \"vers\": \"1.0.0\", \"deps\": [], \"features\": {}, \"cksum\": \"$sum\"}" > index/3/${name:0:1}/$name)
        done
        package ~/cloned cloned; (cd ~/cloned; git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm a)
        package . app; echo '#[test] fn named() { assert_eq!([one::NAME, cloned::NAME], ["one", "cloned"]) }' > src/lib.rs
        cargo add one; cargo add --git file://$HOME/cloned cloned; cargo fetch; rm -r ~/cloned; cp -a ~/.cargo ~/before"#);
    assert_has(&user.serve(&[]).sh("cargo test -q --offline --lib").ok(), &["1 passed"]);
    user.scratch.write("root/src/main.rs", "fn main() { print!(\"{}\", two::NAME) }");
    user.serve_online().sh("cargo add -q two && cargo fetch -q").ok();
    user.outside("diff -r ~/.cargo ~/before; printf \"[registry]\ntoken = 'CANARY'\n\" >> ~/.cargo/config.toml");
    // The new dependency has lasted, and cargo does without the file above the root that now has a token.
    let mut client = user.serve(&[]);
    assert_eq!(client.sh("cargo build -q --offline && target/debug/app").ok(), "two");
    client.sh("cat ../.cargo/config.toml").fails(1, &["Permission denied"]);
}

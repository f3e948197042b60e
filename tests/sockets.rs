//! Listeners, sockets, terminals and shared memory work among one server's calls, and reach nobody else's.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use rustix::net::{self, AddressFamily, SocketType};

use crate::support::{Client, Scratch, assert_has, eventually, finish, program};

/// Under the newest Landlock, and under the oldest.
fn servers(scratch: &Scratch, options: &[&str]) -> [Client; 2] {
    ["255", "2"].map(|abi| {
        let mut command =
            scratch.command(&[&["mcp", "--host", &program("peer")], options].concat());
        command.env("AGENTBOX_LANDLOCK_ABI", abi);
        Client::start(command).initialized()
    })
}

fn unconfined(scratch: &Scratch, args: &[&str]) -> String {
    finish(scratch.command_of(program("peer"), args)).ok()
}

/// Starts a server in a call of its own, and gives that call's id and what it announced.
fn start(scratch: &Scratch, client: &mut Client, command: &str) -> (u64, String) {
    let file = scratch.path("root/ready");
    let _ = std::fs::remove_file(&file);
    let id = client.begin_sh(&format!("peer {command} ready; sleep 600"));
    eventually("the server is up", || file.exists());
    (id, scratch.read("root/ready"))
}

/// Someone else's server, which greets each client.
pub fn greeter(listener: TcpListener) -> u16 {
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|mut it| _ = it.write_all(b"theirs"))
    });
    port
}

#[test]
fn any_address_becomes_localhost_and_listening_needs_the_option() {
    let scratch = Scratch::new();
    assert_eq!(unconfined(&scratch, &["listen-unbound"]), "0.0.0.0\n");
    for mut client in servers(&scratch, &["--loopback"]) {
        let script = "peer bound 0.0.0.0:0; peer bound '[::]:0'; peer bound 127.0.0.2:0; peer listen-unbound; peer interfaces";
        assert_eq!(
            client.sh(script).ok(),
            "127.0.0.1\n::ffff:127.0.0.1\n127.0.0.2\n127.0.0.1\nlo\n"
        );
    }
    for options in [&[][..], &["--connect", "example.com"]] {
        for mut client in servers(&scratch, options) {
            assert_eq!(
                client.sh("peer bound 127.0.0.1:0 | cat").fails(0, &["`--loopback`"]).stdout,
                "13\n"
            );
        }
    }
}

#[test]
fn a_port_is_reached_only_while_a_call_of_this_server_listens_there() {
    let scratch = Scratch::new();
    let [first, second] = &mut servers(&scratch, &["--loopback"]);
    for command in ["serve 0.0.0.0:0", "serve '[::]:0'", "serve-in-child 127.0.0.1:0"] {
        let (id, port) = start(&scratch, first, command);
        let fetch = format!("peer fetch localhost:{port}; peer fetch-with-timeout 0.0.0.0:{port}");
        assert_eq!(first.sh(&fetch).ok(), "hello\nhello\n", "{command}");
        second.sh(&fetch).fails(1, &[&format!("`--connect localhost:{port}`")]);
        // The user's browser reaches it too.
        let mut greeting = String::new();
        TcpStream::connect(format!("127.0.0.1:{port}"))
            .unwrap()
            .read_to_string(&mut greeting)
            .unwrap();
        assert_eq!(greeting, "hello");
        first.cancel(id);
        let fetch = format!("peer fetch 127.0.0.1:{port}");
        eventually("it has closed", || first.sh(&fetch).stdout == "111\n");
        assert_eq!(first.sh(&fetch).stderr, "");
        greeter(TcpListener::bind(format!("127.0.0.1:{port}")).unwrap());
        assert_eq!(first.sh(&fetch).stdout, "13\n");
        std::mem::swap(first, second);
    }
}

#[test]
fn there_is_no_other_way_to_someone_elses_port() {
    let scratch = Scratch::new();
    let shared = net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    net::sockopt::set_socket_reuseport(&shared, true).unwrap();
    net::bind(&shared, &"127.0.0.1:0".parse::<std::net::SocketAddr>().unwrap()).unwrap();
    net::listen(&shared, 8).unwrap();
    let (tcp, udp) =
        (format!("127.0.0.1:{}", greeter(shared.into())), UdpSocket::bind("127.0.0.1:0").unwrap());
    let udp = udp.local_addr().unwrap().to_string();
    let java = scratch.path("root/java").display().to_string();
    std::fs::copy(program("peer"), &java).unwrap();
    let mut clients = servers(&scratch, &["--loopback", "--host", &java]);
    for (operation, target, errno) in [
        ("fetch", &tcp, 13),
        ("fast-open", &tcp, 95),
        ("share-port", &tcp, 98),
        ("udp", &udp, 13),
        ("udp-unbound", &udp, 32),
    ] {
        unconfined(&scratch, &[operation, target]);
        for client in &mut clients {
            assert_eq!(
                client.run(&["peer", operation, target]).stdout,
                format!("{errno}\n"),
                "{operation}"
            );
        }
    }
    // The JVM can bind one, and still not send.
    assert_eq!(clients[0].run(&["java", "udp", &udp]).stdout, "32\n");
    for mut client in servers(&scratch, &["--connect", &tcp.replace("127.0.0.1", "localhost")]) {
        assert_eq!(client.run(&["peer", "fetch", &tcp]).ok(), "theirs\n");
    }
}

#[test]
fn unix_sockets_work_among_one_servers_calls_under_their_own_names() {
    let scratch = Scratch::new();
    for options in [&[][..], &["--network"]] {
        let [first, second] = &mut servers(&scratch, options);
        let unique = format!("@{}", scratch.path("abstract").display());
        for name in ["s", "$PWD/s", "$TMPDIR/s", &format!("{unique}{}", options.len())] {
            let name = first.sh(&format!("rm -f s $TMPDIR/s; printf %s {name}")).ok();
            let (id, bound) = start(&scratch, first, &format!("serve-unix {name}"));
            assert_eq!(bound, if name.starts_with('@') { "" } else { &name });
            assert_eq!(first.run(&["peer", "fetch-unix", &name]).ok(), "hello\n");
            assert_eq!(second.run(&["peer", "fetch-unix", &name]).code, 1);
            first.cancel(id);
            eventually("it has closed", || {
                first.run(&["peer", "fetch-unix", &name]).stdout == "111\n"
            });
            std::mem::swap(first, second);
        }
    }
}

#[test]
fn a_socket_named_in_tmp_works_and_is_not_there() {
    let scratch = Scratch::new();
    let [first, second] = &mut servers(&scratch, &[]);
    let name = format!("/tmp/agentbox-test-{}.sock", std::process::id());
    let is_there = || std::fs::exists(&name).unwrap();
    for has_dead_socket in [false, false, true] {
        has_dead_socket.then(|| UnixListener::bind(&name).unwrap());
        let (id, bound) = start(&scratch, first, &format!("serve-unix {name}"));
        assert_eq!(bound, name);
        assert_eq!(first.run(&["peer", "fetch-unix", &name]).ok(), "hello\n");
        assert_eq!(first.run(&["peer", "serve-unix", &name, "other"]).stdout, "98\n");
        assert_eq!(second.run(&["peer", "fetch-unix", &name]).code, 1);
        assert_eq!(is_there(), has_dead_socket);
        first.cancel(id);
        eventually("it has closed", || first.run(&["peer", "fetch-unix", &name]).stdout == "111\n");
    }
    first.sh(&format!("unlink {name} && unlink {name} && chmod 600 {name}")).ok();
    std::fs::remove_file(&name).expect("what was really there has stayed");
    assert_eq!(first.run(&["peer", "fetch-unix", &name]).stdout, "2\n");
}

#[test]
fn someone_elses_unix_socket_is_reached_only_where_it_is_listed() {
    let scratch = Scratch::new();
    let [outside, inside] =
        ["theirs", "root/theirs"].map(|name| scratch.path(name).display().to_string());
    let addresses = [
        SocketAddr::from_pathname(&outside),
        SocketAddr::from_pathname(&inside),
        SocketAddr::from_abstract_name(&outside),
    ];
    for listener in addresses.map(|it| UnixListener::bind_addr(&it.unwrap()).unwrap()) {
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|mut it| _ = it.write_all(b"theirs"))
        });
    }
    std::os::unix::fs::symlink(&outside, scratch.path("root/link")).unwrap();
    let script =
        format!("for s in ../theirs link theirs @{outside}; do peer fetch-unix $s; done; true");
    assert_eq!(unconfined(&scratch, &["fetch-unix", &format!("@{outside}")]), "theirs\n");
    for mut client in servers(&scratch, &["--dev", "--network"]) {
        assert_eq!(
            client.sh(&script).fails(0, &[&format!("`--connect {outside}`")]).stdout,
            "13\n13\n13\n111\n"
        );
    }
    for mut client in servers(&scratch, &["--connect", &outside]) {
        assert_eq!(client.sh(&script).stdout, "theirs\ntheirs\n13\n111\n");
    }
    let link = scratch.path("root/link").display().to_string();
    scratch.run(&["run", "--connect", &link, "true"]).fails(2, &["leads through a link"]);
}

#[test]
fn a_call_has_terminals_of_its_own_and_no_others() {
    let scratch = Scratch::new();
    let (mut master, mut slave) = (0, 0);
    for mut client in servers(&scratch, &[]) {
        assert_eq!(client.sh("peer terminal").ok(), "hi\n");
        // This one may well get the number that the call's had.
        let (name, none) = (std::ptr::null_mut(), std::ptr::null());
        // SAFETY: the call writes the two descriptors.
        let opened =
            unsafe { libc::openpty(&mut master, &mut slave, name, none, std::ptr::null()) };
        assert_eq!(opened, 0);
        let theirs =
            std::fs::read_link(format!("/proc/self/fd/{slave}")).unwrap().display().to_string();
        let script = format!("exec 2>&-; : > {theirs}; echo $?; : < {theirs}; echo $?");
        assert_eq!(scratch.run(&["sh", "-c", &script]).ok(), "0\n0\n");
        assert_eq!(client.sh(&script).stdout, "1\n1\n");
    }
}

#[test]
fn shared_memory_and_semaphores_are_one_servers_own() {
    let scratch = Scratch::new();
    let name = format!("/agentbox-test-{}", std::process::id());
    unconfined(&scratch, &["shm-write", &name, "theirs"]);
    let seen = servers(&scratch, &["--dev"]).map(|mut client| {
        let first = client.sh(&format!(
            "peer shm-read {name}; peer shm-remove {name}; peer shm-write {name} ours; peer post /s"
        ));
        let second = client.sh(&format!(
            "peer shm-read {name}; peer post /s; peer shm-remove {name}; cat /dev/shm{name}"
        ));
        first.ok() + &second.stdout
    });
    let theirs = unconfined(&scratch, &["shm-read", &name]);
    unconfined(&scratch, &["shm-remove", &name]);
    assert_eq!(seen, ["2\n2\nwritten\n1\nours\n2\nremoved\n"; 2]);
    assert_eq!(theirs, "theirs\n");
    assert_has(
        &servers(&scratch, &[])[0].sh("peer system-v; true").stderr,
        &["System V", "shm_open"],
    );
}

#[test]
fn threads_that_make_the_same_folders_all_succeed() {
    assert_eq!(servers(&Scratch::new(), &[])[0].sh("peer make-folders tree").ok(), "made\n");
}

//! A host program that uses a socket, a terminal or shared memory, and prints what came of it, or the error's number.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self as unix, UnixListener, UnixStream};

use rustix::net::{self, AddressFamily, SendFlags, SocketType};

fn main() {
    let args: Vec<String> = std::env::args().skip(1).chain([const { String::new() }; 2]).collect();
    match attempt(&args[0], &args[1], &args[2]) {
        Ok(text) => println!("{text}"),
        Err(error) => {
            println!("{}", error.raw_os_error().unwrap());
            std::process::exit(1);
        }
    }
}

fn check(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

fn owned(fd: i32) -> io::Result<File> {
    // SAFETY: the descriptor is new.
    check(fd).map(|fd| unsafe { File::from_raw_fd(fd) })
}

fn read_all(mut stream: impl Read) -> io::Result<String> {
    let mut text = String::new();
    stream.read_to_string(&mut text).map(|_| text)
}

/// A name that begins with `@` is abstract.
fn unix_address(name: &str) -> io::Result<unix::SocketAddr> {
    name.strip_prefix('@')
        .map_or_else(|| unix::SocketAddr::from_pathname(name), unix::SocketAddr::from_abstract_name)
}

fn tcp_socket() -> io::Result<OwnedFd> {
    Ok(net::socket(AddressFamily::INET, SocketType::STREAM, None)?)
}

/// Writes `text` to `file`, and then greets each client.
fn greet<S: Write>(
    file: &str,
    text: String,
    mut accept: impl FnMut() -> io::Result<S>,
) -> io::Result<String> {
    std::fs::write(format!("{file}.new"), text)?;
    std::fs::rename(format!("{file}.new"), file)?;
    loop {
        let _ = accept()?.write_all(b"hello");
    }
}

fn attempt(operation: &str, a: &str, b: &str) -> io::Result<String> {
    let address = || a.parse::<SocketAddr>().unwrap();
    let name = CString::new(a)?;
    match operation {
        "serve" => {
            let listener = TcpListener::bind(a)?;
            greet(b, listener.local_addr()?.port().to_string(), || Ok(listener.accept()?.0))
        }
        // The process that bound the socket is not the one that has it.
        "serve-in-child" => {
            let listener = TcpListener::bind(a)?;
            let mut child = std::process::Command::new(std::env::current_exe()?);
            Ok(child
                .args(["serve-stdin", "", b])
                .stdin(OwnedFd::from(listener))
                .spawn()?
                .id()
                .to_string())
        }
        "serve-stdin" => {
            let listener = TcpListener::from(OwnedFd::from(owned(0)?));
            greet(b, listener.local_addr()?.port().to_string(), || Ok(listener.accept()?.0))
        }
        "serve-unix" => {
            let listener = UnixListener::bind_addr(&unix_address(a)?)?;
            let bound = listener.local_addr()?.as_pathname().map(|it| it.display().to_string());
            greet(b, bound.unwrap_or_default(), || Ok(listener.accept()?.0))
        }
        "bound" => Ok(TcpListener::bind(a)?.local_addr()?.ip().to_string()),
        "listen-unbound" => {
            let socket = tcp_socket()?;
            net::listen(&socket, 1)?;
            Ok(TcpListener::from(socket).local_addr()?.ip().to_string())
        }
        "share-port" => {
            let socket = tcp_socket()?;
            net::sockopt::set_socket_reuseport(&socket, true)?;
            net::bind(&socket, &address())?;
            Ok(net::listen(&socket, 1).map(|()| "sharing".into())?)
        }
        "fetch" => read_all(TcpStream::connect(a)?),
        "fetch-with-timeout" => {
            read_all(TcpStream::connect_timeout(&address(), std::time::Duration::from_secs(60))?)
        }
        "fetch-unix" => read_all(UnixStream::connect_addr(&unix_address(a)?)?),
        "fast-open" => {
            let flags = SendFlags::from_bits_retain(libc::MSG_FASTOPEN as u32);
            Ok(net::sendto(tcp_socket()?, b"x", flags, &address())?.to_string())
        }
        "udp-unbound" => {
            let socket = net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
            let _ = net::sendto(&socket, b"x", SendFlags::MORE, &address());
            Ok(net::sendto(&socket, b"x", SendFlags::empty(), &address())?.to_string())
        }
        "udp" => Ok(UdpSocket::bind("127.0.0.1:0")?.send_to(b"x", a)?.to_string()),
        // Sends `a`, with `|` for each line's end, to the proxy.
        "proxy" => {
            let mut stream = TcpStream::connect(
                std::env::var("http_proxy").unwrap().trim_start_matches("http://"),
            )?;
            stream.write_all(a.replace('|', "\r\n").as_bytes())?;
            Ok(read_all(stream)?.replace("\r\n", "|"))
        }
        "interfaces" => {
            let mut list = std::ptr::null_mut();
            // SAFETY: the call writes the pointer, which leads to an entry with a name if it succeeds.
            unsafe {
                check(libc::getifaddrs(&mut list))
                    .map(|_| CStr::from_ptr((*list).ifa_name).to_string_lossy().into())
            }
        }
        "terminal" => {
            let (mut master, mut slave) = (0, 0);
            // SAFETY: the call writes the two descriptors.
            check(unsafe {
                libc::openpty(
                    &mut master,
                    &mut slave,
                    std::ptr::null_mut(),
                    std::ptr::null(),
                    std::ptr::null(),
                )
            })?;
            let (mut master, slave, mut echo) = (owned(master)?, owned(slave)?, [0; 2]);
            let path = std::fs::read_link(format!("/proc/self/fd/{}", slave.as_raw_fd()))?;
            File::options().write(true).open(&path)?.write_all(b"hi")?;
            master.read_exact(&mut echo)?;
            Ok(String::from_utf8_lossy(&echo).into())
        }
        "shm-write" | "shm-read" => {
            let flags =
                if operation == "shm-read" { libc::O_RDONLY } else { libc::O_RDWR | libc::O_CREAT };
            // SAFETY: the name is a C string.
            let mut memory = owned(unsafe { libc::shm_open(name.as_ptr(), flags, 0o600) })?;
            if flags == libc::O_RDONLY {
                read_all(memory)
            } else {
                memory.write_all(b.as_bytes()).map(|()| "written".into())
            }
        }
        // SAFETY: the name is a C string.
        "shm-remove" => check(unsafe { libc::shm_unlink(name.as_ptr()) }).map(|_| "removed".into()),
        // SAFETY: the name is a C string, and the semaphore is used only if it was opened.
        "post" => unsafe {
            let (semaphore, mut value) =
                (libc::sem_open(name.as_ptr(), libc::O_CREAT, 0o600, 0), 0);
            check(-i32::from(semaphore == libc::SEM_FAILED))?;
            libc::sem_post(semaphore);
            check(libc::sem_getvalue(semaphore, &mut value)).map(|_| value.to_string())
        },
        // SAFETY: the call takes integers.
        "system-v" => check(unsafe { libc::shmget(1, 0, 0) }).map(|it| it.to_string()),
        "make-folders" => {
            let make = |n| {
                (0..200)
                    .try_for_each(|round| std::fs::create_dir_all(format!("{a}/{round}/x/y/{n}")))
            };
            std::thread::scope(|scope| {
                [0, 1, 2, 3]
                    .map(|n| scope.spawn(move || make(n)))
                    .into_iter()
                    .try_for_each(|it| it.join().unwrap())
            })?;
            Ok("made".into())
        }
        other => panic!("no such operation: {other}"),
    }
}

//! Copies bytes between a client and a server, and does nothing else: what a proxy costs before it looks at them.
//! It takes the server's `HOST:PORT`, or `--` and its command.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::thread;

fn pump(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = [0; 1 << 14];
    while let count @ 1.. = from.read(&mut buffer)? {
        to.write_all(&buffer[..count])?;
    }
    Ok(())
}

fn over_pipes(program: &str, arguments: &[String]) -> io::Result<()> {
    let mut server =
        Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (input, output) = server.stdin.take().zip(server.stdout.take()).expect("both are piped");
    thread::spawn(move || pump(io::stdin(), input));
    pump(output, io::stdout())?;
    server.wait().map(drop)
}

fn over_tcp(upstream: &str) -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    eprintln!("the relay listens at http://{}", listener.local_addr()?);
    for client in listener.incoming() {
        let (client, server) = (client?, TcpStream::connect(upstream)?);
        for (from, to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
            to.set_nodelay(true)?;
            thread::spawn(move || pump(from, &to).and(to.shutdown(Shutdown::Write)));
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    match &Vec::from_iter(std::env::args())[1..] {
        [upstream] => over_tcp(upstream),
        [_, program, arguments @ ..] => over_pipes(program, arguments),
        [] => Err(io::ErrorKind::InvalidInput.into()),
    }
}

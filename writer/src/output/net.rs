//! `net=`: a TCP connection whose peer can hold nothing up for long, whatever it does.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
/// A peer is given up once it has kept us waiting for this long within one [`STRETCH_BYTES`].
const SEND_PATIENCE: Duration = Duration::from_secs(3);
const STRETCH_BYTES: usize = 1 << 20;
const CLOSE_PATIENCE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(2);

pub struct Connection {
    socket: TcpStream,
    /// Of the current stretch.
    sent: usize,
    waited: Duration,
    has_peer_spoken: bool,
}

impl Connection {
    pub fn open(address: &str) -> io::Result<Self> {
        let mut connected = Err(io::Error::other("the name has no address"));
        for candidate in address.to_socket_addrs()? {
            connected = connected.or_else(|_| TcpStream::connect_timeout(&candidate, CONNECT_PATIENCE));
        }
        let socket = connected?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, sent: 0, waited: Duration::ZERO, has_peer_spoken: false })
    }

    /// Reads some of the peer's commands, and ignores them. False once it will send no more.
    fn discard_input(&mut self) -> bool {
        match self.socket.read(&mut [0; 1 << 16]) {
            Ok(length) => {
                self.has_peer_spoken |= length > 0;
                length > 0
            }
            Err(error) => matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted),
        }
    }
}

impl Write for Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        while self.waited < SEND_PATIENCE {
            self.discard_input();
            match self.socket.write(bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    let start = Instant::now();
                    std::thread::sleep(POLL);
                    // A process that was stopped meanwhile must not blame its peer.
                    self.waited += start.elapsed().min(SEND_PATIENCE / 10);
                }
                written => {
                    self.sent += written.as_ref().unwrap_or(&0);
                    if self.sent >= STRETCH_BYTES {
                        (self.sent, self.waited) = (0, Duration::ZERO);
                    }
                    return written;
                }
            }
        }
        Err(io::Error::new(ErrorKind::TimedOut, "the peer reads too slowly, and is sent nothing more"))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.discard_input();
        Ok(())
    }
}

impl Drop for Connection {
    /// Input that meets a closed socket resets the connection, and the peer would lose the end of the profile.
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Write);
        let deadline = Instant::now() + CLOSE_PATIENCE;
        let is_given_up = self.waited >= SEND_PATIENCE;
        while self.discard_input() && self.has_peer_spoken && !is_given_up && Instant::now() < deadline {
            std::thread::sleep(POLL);
        }
    }
}

//! Has the kernel copy memory that may not be there. It needs no fault handler.

use std::ffi::c_void;
use std::io::{self, Read};
use std::os::fd::AsRawFd;

/// False unless all of it could be read. Not for signal handlers.
pub fn read_memory(address: usize, into: &mut [u8]) -> bool {
    match copy_directly(address, into) {
        Ok(is_whole) => is_whole,
        // Sandboxes forbid that call, and emulators lack it.
        Err(error) => error.raw_os_error() != Some(libc::EFAULT) && copy_through_pipe(address, into).is_ok(),
    }
}

/// Gives whether all of it was copied. Safe in a signal handler.
pub(super) fn copy_directly(address: usize, into: &mut [u8]) -> io::Result<bool> {
    let process = std::process::id() as libc::pid_t;
    let to = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
    let from = libc::iovec { iov_base: address as *mut c_void, iov_len: into.len() };
    // SAFETY: the kernel checks the source, and writes only to `into`.
    let copied = unsafe { libc::process_vm_readv(process, &raw const to, 1, &raw const from, 1, 0) };
    usize::try_from(copied).map(|copied| copied == into.len()).map_err(|_| io::Error::last_os_error())
}

fn copy_through_pipe(address: usize, into: &mut [u8]) -> io::Result<()> {
    let (mut reader, writer) = io::pipe()?;
    // Even the smallest pipe takes so much without blocking.
    for (index, piece) in into.chunks_mut(libc::PIPE_BUF).enumerate() {
        let from = address.wrapping_add(index * libc::PIPE_BUF) as *const c_void;
        // SAFETY: the kernel checks the source.
        if unsafe { libc::write(writer.as_raw_fd(), from, piece.len()) } != piece.len() as isize {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        reader.read_exact(piece)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_copy_what_is_there_and_refuse_what_is_not() {
        let source: Vec<u8> = (0..100_000u32).map(|index| (index % 251) as u8).collect();
        let through_pipe = |address, into: &mut [u8]| copy_through_pipe(address, into).is_ok();
        for copy in [read_memory, through_pipe] {
            let mut into = vec![0; source.len()];
            assert!(copy(source.as_ptr() as usize, &mut into) && into == source);
            assert!([8, usize::MAX - 7].into_iter().all(|address| !copy(address, &mut [0; 8])));
        }
    }
}

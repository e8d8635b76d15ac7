/* qemu-user lacks this system call. With a pipe the kernel checks the source all the same. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* It takes one range of its own process, as the agent asks for. */
ssize_t process_vm_readv(pid_t process, const struct iovec *to, unsigned long to_count, const struct iovec *from,
                         unsigned long from_count, unsigned long flags) {
    int ends[2];
    size_t copied = 0;
    if (process != getpid() || to_count != 1 || from_count != 1 || to->iov_len != from->iov_len) {
        errno = ENOSYS;
        return -1;
    }
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return -1;
    }
    while (copied < from->iov_len) {
        size_t left = from->iov_len - copied;
        long piece = syscall(SYS_write, ends[1], (char *) from->iov_base + copied, left < PIPE_BUF ? left : PIPE_BUF);
        if (piece <= 0 || syscall(SYS_read, ends[0], (char *) to->iov_base + copied, piece) != piece) {
            break;
        }
        copied += piece;
    }
    syscall(SYS_close, ends[0]);
    syscall(SYS_close, ends[1]);
    if (copied == 0 && from->iov_len != 0) {
        errno = EFAULT;
        return -1;
    }
    return copied;
}

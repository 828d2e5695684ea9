//! What the pointer is that goes with a request to `ioctl` and its like.

use std::ffi::{c_int, c_uint};

use coretrace_abi::libc_calls::Requests;
use coretrace_abi::symbols::Direction::{self, Read, Write};
use coretrace_abi::target::LibcStruct::{self, *};

/// What a request's pointer leads to.
#[derive(Clone, Copy)]
pub enum Operand {
    Object(Direction, LibcStruct),
    /// As many bytes as the request's number encodes, or fewer if the call returns a count.
    Encoded(Direction, usize),
    /// An [`InterfaceList`].
    Interfaces,
    /// A string, which is cut to fit the type with a terminator.
    Name(LibcStruct),
    /// An `iovec`, whose length the kernel lowers to what it has used of the buffer.
    Vector(Direction),
}

use Operand::Object;

/// The argument of `SIOCGIFCONF`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct InterfaceList(libc::ifconf);

impl InterfaceList {
    /// The buffer's address, and how much of it the kernel has filled.
    pub fn buffer(self) -> (usize, usize) {
        // SAFETY: both members of the union are pointers.
        (unsafe { self.0.ifc_ifcu.ifcu_buf } as usize, self.0.ifc_len as usize)
    }
}

/// The kernel takes the low half of each of these requests, so sign extension does not matter.
pub fn operand(family: Requests, request: usize) -> Option<Operand> {
    match family {
        Requests::Fcntl => of_fcntl(request as c_int),
        Requests::Ioctl => of_ioctl((request as c_uint).into()),
        Requests::Prctl => of_prctl(request as c_int),
        Requests::Ptrace => of_ptrace(request as c_uint),
        Requests::Shmctl => of_shmctl(request as c_int),
    }
}

fn of_fcntl(command: c_int) -> Option<Operand> {
    use libc::*;
    match command {
        F_GETLK | F_OFD_GETLK => Some(Object(Write, FileLock)),
        F_SETLK | F_SETLKW | F_OFD_SETLK | F_OFD_SETLKW => Some(Object(Read, FileLock)),
        _ => None,
    }
}

fn of_ioctl(request: libc::Ioctl) -> Option<Operand> {
    use libc::*;
    Some(match request {
        FIONREAD | TIOCOUTQ | TIOCGETD | TIOCMGET | TIOCGSOFTCAR | TIOCGPTN | BLKSSZGET => {
            Object(Write, Int)
        }
        FIONBIO | FIOASYNC | TIOCSETD | TIOCMSET | TIOCMBIS | TIOCMBIC | TIOCSSOFTCAR | TIOCPKT
        | TIOCSPTLCK => Object(Read, Int),
        TIOCGPGRP | TIOCGSID => Object(Write, ProcessId),
        TIOCSPGRP => Object(Read, ProcessId),
        TIOCGWINSZ => Object(Write, WindowSize),
        TIOCSWINSZ => Object(Read, WindowSize),
        TIOCSTI => Object(Read, Byte),
        SIOCGIFNAME | SIOCGIFINDEX | SIOCGIFFLAGS | SIOCGIFADDR | SIOCGIFDSTADDR
        | SIOCGIFBRDADDR | SIOCGIFNETMASK | SIOCGIFMETRIC | SIOCGIFMTU | SIOCGIFHWADDR
        | SIOCGIFMAP | SIOCGIFTXQLEN => Object(Write, InterfaceRequest),
        SIOCSIFFLAGS | SIOCSIFADDR | SIOCSIFDSTADDR | SIOCSIFBRDADDR | SIOCSIFNETMASK
        | SIOCSIFMETRIC | SIOCSIFMTU | SIOCSIFHWADDR | SIOCSIFMAP | SIOCSIFTXQLEN
        | SIOCADDMULTI | SIOCDELMULTI => Object(Read, InterfaceRequest),
        SIOCGIFCONF => Operand::Interfaces,
        _ => return decode_ioctl(request),
    })
}

/// Newer requests carry a direction and a size in their number. Many that declare a `long` or a pointer
/// there copy only an `int`, as `FS_IOC_GETFLAGS` does, so that size is not taken at its word.
fn decode_ioctl(request: libc::Ioctl) -> Option<Operand> {
    let (fills, reads) = (libc::_IOR::<()>(0, 0), libc::_IOW::<()>(0, 0));
    let one_byte = libc::_IOR::<u8>(0, 0) - fills;
    let size = ((request & !(fills | reads)) / one_byte) as usize;
    let size = if size == size_of::<usize>() { size_of::<c_int>() } else { size };
    let direction = if request & fills != 0 { Write } else { Read };
    (request & (fills | reads) != 0).then_some(Operand::Encoded(direction, size))
}

fn of_prctl(option: c_int) -> Option<Operand> {
    use libc::*;
    Some(match option {
        PR_SET_NAME => Operand::Name(TaskName),
        PR_GET_NAME => Object(Write, TaskName),
        PR_GET_PDEATHSIG | PR_GET_CHILD_SUBREAPER | PR_GET_TSC => Object(Write, Int),
        PR_GET_TID_ADDRESS => Object(Write, Pointer),
        _ => return None,
    })
}

fn of_ptrace(request: c_uint) -> Option<Operand> {
    use libc::*;
    Some(match request {
        #[cfg(target_arch = "x86_64")]
        PTRACE_GETREGS => Object(Write, Registers),
        #[cfg(target_arch = "x86_64")]
        PTRACE_SETREGS => Object(Read, Registers),
        #[cfg(target_arch = "x86_64")]
        PTRACE_GETFPREGS => Object(Write, FloatRegisters),
        #[cfg(target_arch = "x86_64")]
        PTRACE_SETFPREGS => Object(Read, FloatRegisters),
        PTRACE_GETSIGINFO => Object(Write, SignalInfo),
        PTRACE_SETSIGINFO => Object(Read, SignalInfo),
        PTRACE_GETEVENTMSG => Object(Write, Long),
        PTRACE_GETREGSET => Operand::Vector(Write),
        PTRACE_SETREGSET => Operand::Vector(Read),
        _ => return None,
    })
}

fn of_shmctl(command: c_int) -> Option<Operand> {
    // The `libc` crate lacks these, which are the same on every processor.
    const SHM_STAT: c_int = 13;
    const SHM_INFO: c_int = 14;
    const SHM_STAT_ANY: c_int = 15;
    Some(match command {
        libc::IPC_STAT | SHM_STAT | SHM_STAT_ANY => Object(Write, ShmidDs),
        libc::IPC_SET => Object(Read, ShmidDs),
        libc::IPC_INFO => Object(Write, ShmLimits),
        SHM_INFO => Object(Write, ShmUsage),
        _ => return None,
    })
}

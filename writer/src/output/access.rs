//! Windows' access rules for what is private: only our user, the system and administrators may open it.

#![allow(unsafe_code)]

use std::ffi::{OsStr, c_void};
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{GENERIC_READ, GENERIC_WRITE, INVALID_HANDLE_VALUE, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetNamedSecurityInfoW,
    SDDL_REVISION_1, SE_FILE_OBJECT,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES,
    SetKernelObjectSecurity, TOKEN_QUERY, TokenOwner, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateDirectoryW, CreateFileW, FILE_ATTRIBUTE_NORMAL, READ_CONTROL, WRITE_DAC,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

/// Memory that Windows has allocated for us.
struct Local(*mut c_void);

impl Drop for Local {
    fn drop(&mut self) {
        // SAFETY: it came from `LocalAlloc`, and nothing else frees it.
        unsafe { LocalFree(self.0) };
    }
}

fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// In the form that has no limit on its length, where the folder has one.
fn wide_path(path: &Path) -> Vec<u16> {
    let long = path.parent().and_then(|folder| Some(fs::canonicalize(folder).ok()?.join(path.file_name()?)));
    wide(long.as_deref().unwrap_or(path))
}

/// Such as `S-1-5-21-…`.
///
/// # Safety
/// It must point to a SID.
unsafe fn spell(sid: PSID) -> io::Result<String> {
    let mut text = null_mut();
    // SAFETY: the text is ours once the call has succeeded, and ends with a NUL.
    unsafe {
        check(ConvertSidToStringSidW(sid, &raw mut text))?;
        let _text = Local(text.cast());
        let units = (0..).map(|at| *text.add(at)).take_while(|&unit| unit != 0);
        Ok(String::from_utf16_lossy(&Vec::from_iter(units)))
    }
}

/// Our user, or else the owner of what we make, which for an elevated process is a group.
fn our_sid(is_user: bool) -> io::Result<String> {
    let (mut token, mut answer, mut length) = (null_mut(), [0_u64; 16], 0);
    let (class, size) = (if is_user { TokenUser } else { TokenOwner }, size_of_val(&answer) as u32);
    // SAFETY: the token is ours once it is open. Either answer begins with a pointer to a SID, which lies in its rest.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &raw mut token))?;
        let _token = OwnedHandle::from_raw_handle(token);
        check(GetTokenInformation(token, class, answer.as_mut_ptr().cast(), size, &raw mut length))?;
        spell(*answer.as_ptr().cast::<PSID>())
    }
}

/// Whether we may have made the file or folder.
pub fn is_ours(path: &Path) -> bool {
    let (path, mut owner, mut descriptor) = (wide_path(path), null_mut(), null_mut());
    // SAFETY: the path ends with a NUL. The descriptor is ours once the call has succeeded, and holds the owner.
    let owner = unsafe {
        let (path, what) = (path.as_ptr(), OWNER_SECURITY_INFORMATION);
        let (group, rules, audits) = (null_mut(), null_mut(), null_mut());
        if GetNamedSecurityInfoW(
            path,
            SE_FILE_OBJECT,
            what,
            &raw mut owner,
            group,
            rules,
            audits,
            &raw mut descriptor,
        ) != 0
        {
            return false;
        }
        let _descriptor = Local(descriptor);
        (!owner.is_null()).then(|| spell(owner))
    };
    // A file system without owners has no strangers.
    owner.is_none_or(|owner| {
        owner.is_ok_and(|owner| [true, false].into_iter().flat_map(our_sid).any(|sid| sid == owner))
    })
}

/// A security descriptor that inherits nothing. A folder passes it on.
fn private_rules(is_folder: bool) -> io::Result<Local> {
    let flags = if is_folder { "OICI" } else { "" };
    let rules = [&*our_sid(true)?, "SY", "BA"].map(|who| format!("(A;{flags};FA;;;{who})"));
    let (text, mut descriptor) = (wide(format!("D:P{}", rules.concat())), null_mut());
    // SAFETY: the text ends with a NUL, and the size need not be taken.
    check(unsafe {
        ConvertStringSecurityDescriptorToSecurityDescriptorW(
            text.as_ptr(),
            SDDL_REVISION_1,
            &raw mut descriptor,
            null_mut(),
        )
    })?;
    Ok(Local(descriptor))
}

fn attributes(rules: &Local) -> SECURITY_ATTRIBUTES {
    let length = size_of::<SECURITY_ATTRIBUTES>() as u32;
    SECURITY_ATTRIBUTES { nLength: length, lpSecurityDescriptor: rules.0, bInheritHandle: 0 }
}

/// It has the rules from the start, since whoever opened it before a change could read on.
pub fn create_file(path: &Path, share_mode: u32) -> io::Result<File> {
    let rules = private_rules(false)?;
    let (path, attributes, access) = (wide_path(path), attributes(&rules), GENERIC_READ | GENERIC_WRITE);
    let (path, attributes) = (path.as_ptr(), &raw const attributes);
    // SAFETY: the path ends with a NUL, the rules outlive the call, and the new handle is ours alone.
    unsafe {
        match CreateFileW(path, access, share_mode, attributes, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, null_mut())
        {
            INVALID_HANDLE_VALUE => Err(io::Error::last_os_error()),
            handle => Ok(File::from_raw_handle(handle)),
        }
    }
}

pub fn create_folder(path: &Path) -> io::Result<()> {
    let rules = private_rules(true)?;
    let (path, attributes) = (wide_path(path), attributes(&rules));
    // SAFETY: the path ends with a NUL, and the rules outlive the call.
    check(unsafe { CreateDirectoryW(path.as_ptr(), &raw const attributes) })
}

/// For a file that exists.
pub fn restrict(path: &Path) -> io::Result<()> {
    let (rules, file) =
        (private_rules(false)?, OpenOptions::new().access_mode(READ_CONTROL | WRITE_DAC).open(path)?);
    // SAFETY: the handle and the rules outlive the call.
    check(unsafe { SetKernelObjectSecurity(file.as_raw_handle(), DACL_SECURITY_INFORMATION, rules.0) })
}

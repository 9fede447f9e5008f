//! Waits until a terminal shows output. That takes no process, so an idle city costs nothing.

use std::{
    io::{self, Read, Write},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    time::Duration,
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Ends a wait from another thread.
pub(super) struct Bell(UnixStream);

impl Bell {
    pub(super) fn ring(&self) {
        // If the socket is full, it has been rung already.
        let _ = (&self.0).write(&[0]);
    }
}

pub(super) struct OutputWatch {
    bell: UnixStream,
    /// The terminals that the kernel tells of. Users may have run out of those, and macOS has none.
    #[cfg(target_os = "linux")]
    notices: Option<linux::Notices>,
}

impl OutputWatch {
    pub(super) fn new() -> io::Result<(Self, Bell)> {
        let (bell, rope) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        rope.set_nonblocking(true)?;
        let watch = Self {
            bell,
            #[cfg(target_os = "linux")]
            notices: linux::Notices::new().ok(),
        };
        Ok((watch, Bell(rope)))
    }

    /// Asks to be told of the next output on `terminal`, and says whether that can be done.
    pub(super) fn arm(&mut self, _terminal: &Path) -> bool {
        #[cfg(target_os = "linux")]
        if let Some(notices) = &mut self.notices {
            return notices.arm(_terminal).is_ok();
        }
        false
    }

    /// Waits for the bell, for output, or for `limit`. Gives the terminals that have had output.
    pub(super) fn wait(&mut self, limit: Option<Duration>) -> Vec<PathBuf> {
        let bell = PollFd::new(&self.bell, PollFlags::IN);
        #[cfg(target_os = "linux")]
        let notices = self.notices.iter().map(|it| PollFd::new(&it.descriptor, PollFlags::IN));
        #[cfg(not(target_os = "linux"))]
        let notices = [];
        let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
        // A wait that a signal cuts short only brings the next round forward.
        let _ = poll(&mut Vec::from_iter([bell].into_iter().chain(notices)), limit.as_ref());
        while self.bell.read(&mut [0; 64]).is_ok_and(|length| length > 0) {}
        #[cfg(target_os = "linux")]
        if let Some(notices) = &mut self.notices {
            return notices.take();
        }
        Vec::new()
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{
        collections::HashMap,
        mem::MaybeUninit,
        os::fd::OwnedFd,
        path::{Path, PathBuf},
    };

    use rustix::{
        fs::inotify::{self, CreateFlags, WatchFlags},
        io::Result,
    };

    pub(super) struct Notices {
        pub(super) descriptor: OwnedFd,
        armed: HashMap<i32, PathBuf>,
    }

    impl Notices {
        pub(super) fn new() -> Result<Self> {
            let descriptor = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
            Ok(Self { descriptor, armed: HashMap::new() })
        }

        /// Each watch fires once, so a program that prints without pause costs one notice a look.
        pub(super) fn arm(&mut self, terminal: &Path) -> Result<()> {
            let flags = WatchFlags::MODIFY | WatchFlags::ONESHOT;
            let watch = inotify::add_watch(&self.descriptor, terminal, flags)?;
            self.armed.insert(watch, terminal.into());
            Ok(())
        }

        pub(super) fn take(&mut self) -> Vec<PathBuf> {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut notices = inotify::Reader::new(&self.descriptor, &mut buffer);
            let mut stirred = Vec::new();
            while let Ok(notice) = notices.next() {
                stirred.extend(self.armed.remove(&notice.wd()));
            }
            stirred
        }
    }
}

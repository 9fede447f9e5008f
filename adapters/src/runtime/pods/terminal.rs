//! A pod's terminal, through the `attach` subresource.

use std::{
    error::Error,
    io::{self, Read, Write},
    thread,
    time::Duration,
};

use futures_util::SinkExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api,
    api::{AttachParams, AttachedProcess, TerminalSize},
};
use rustix::termios::{OptionalActions, tcgetattr, tcgetwinsize, tcsetattr};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    sync::mpsc,
    time,
};

use super::{cluster, manifest::CONTAINER};
use crate::{
    runtime::{RuntimeError, input::ENTER_DELAY},
    system::background,
};

/// Ctrl-], as in telnet.
const DETACH_KEY: u8 = 0x1d;
const RESIZE_POLL: Duration = Duration::from_millis(250);
/// How long a container runtime gets to end an attachment whose input has ended. Not all do.
const FAREWELL: Duration = Duration::from_secs(2);

/// The size that a pod's terminal is given at its start.
pub(super) const ROWS: u16 = 50;
pub(super) const COLUMNS: u16 = 200;
/// How long a program gets to draw its screen anew.
const REDRAW: Duration = Duration::from_millis(400);

type Fallible = Result<(), Box<dyn Error>>;

fn parameters() -> AttachParams {
    AttachParams::interactive_tty().container(CONTAINER)
}

/// What a program prints when its terminal is made narrower, and then as wide as it was.
pub(super) fn redraw(api: &Api<Pod>, pod: &str) -> Result<String, String> {
    let drawn = cluster::ask(async {
        let mut attached = api.attach(pod, &parameters()).await?;
        let streams = attached.stdout().zip(attached.terminal_size());
        let (mut screen, mut sizes) = streams.ok_or("it has no terminal")?;
        let mut output = Vec::new();
        for width in [COLUMNS - 1, COLUMNS] {
            sizes.send(TerminalSize { width, height: ROWS }).await?;
            // The stream does not end, and what has been read by the limit stays read.
            let _ = time::timeout(REDRAW, screen.read_to_end(&mut output)).await;
        }
        attached.abort();
        Ok::<_, Box<dyn Error>>(String::from_utf8_lossy(&output).into_owned())
    });
    drawn?.map_err(|error| cluster::explain(&*error))
}

/// Types each of `parts`, with a pause between them.
pub(super) fn type_keys(api: &Api<Pod>, pod: &str, parts: &[String]) -> Result<(), String> {
    let typed = cluster::ask(async {
        let mut attached = api.attach(pod, &parameters().stdout(false)).await?;
        let mut keys = attached.stdin().ok_or("it takes no input")?;
        for (position, part) in parts.iter().enumerate() {
            if position > 0 {
                time::sleep(ENTER_DELAY).await;
            }
            keys.write_all(part.as_bytes()).await?;
        }
        keys.shutdown().await?;
        time::timeout(FAREWELL, verdict(attached)).await.unwrap_or(Ok(()))
    });
    typed?.map_err(|error| cluster::explain(&*error))
}

async fn verdict(mut attached: AttachedProcess) -> Fallible {
    let status = attached.take_status();
    attached.join().await?;
    let Some(status) = status else { return Ok(()) };
    let failure = status.await.filter(|status| status.status.as_deref() == Some("Failure"));
    failure.map_or(Ok(()), |failure| Err(failure.message.unwrap_or_default().into()))
}

/// Connects this process's terminal to a pod's, until Ctrl-] is pressed or the pod ends.
pub fn attach_terminal(namespace: &str, pod: &str) -> Result<(), RuntimeError> {
    let attach = || -> Fallible {
        let api = Api::<Pod>::namespaced(cluster::client(None, None)?, namespace);
        let attached = cluster::call(api.attach(pod, &parameters()))?;
        writeln!(io::stderr(), "Attached to pod {pod}. Ctrl-] detaches.")?;
        let usual = tcgetattr(io::stdin())?;
        let mut raw = usual.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        let relayed = background::runtime().map(|runtime| runtime.block_on(relay(attached)));
        tcsetattr(io::stdin(), OptionalActions::Now, &usual)?;
        relayed?
    };
    attach().map_err(|error| {
        RuntimeError::Failed(format!("cannot attach to pod {pod}: {}", cluster::explain(&*error)))
    })
}

async fn relay(mut attached: AttachedProcess) -> Fallible {
    let streams = attached.stdin().zip(attached.stdout()).zip(attached.terminal_size());
    let ((mut keys, mut screen), mut sizes) = streams.ok_or("it has no terminal")?;
    let (press, mut pressed) = mpsc::unbounded_channel();
    thread::Builder::new().spawn(move || {
        let bytes = io::stdin().lock().bytes().map_while(Result::ok);
        bytes.take_while(|key| *key != DETACH_KEY).try_for_each(|key| press.send(key))
    })?;
    let typing = async {
        while let Some(key) = pressed.recv().await {
            keys.write_all(&[key]).await?;
        }
        // What was typed last is still on its way.
        time::sleep(ENTER_DELAY).await;
        Fallible::Ok(())
    };
    let showing = async {
        let mut output = [0; 4096];
        while let length @ 1.. = screen.read(&mut output).await? {
            io::stdout().write_all(&output[..length])?;
            io::stdout().flush()?;
        }
        Fallible::Ok(())
    };
    let resizing = async {
        // Sent over and over, since each look of the controller sets a size of its own.
        loop {
            let size = tcgetwinsize(io::stdout()).ok().map(|size| (size.ws_col, size.ws_row));
            if let Some((width, height)) = size {
                let _ = sizes.send(TerminalSize { width, height }).await;
            }
            time::sleep(RESIZE_POLL).await;
        }
    };
    tokio::select! {
        typed = typing => typed,
        shown = showing => shown.and(verdict(attached).await),
        never = resizing => never,
    }
}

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
    background,
    runtime::{
        RuntimeError,
        input::{self, ENTER_DELAY},
    },
};

/// Ctrl-], as in telnet.
const DETACH_KEY: u8 = 0x1d;
const RESIZE_POLL: Duration = Duration::from_millis(250);
/// How long a container runtime gets to end an attachment whose input has ended. Not all do.
const FAREWELL: Duration = Duration::from_secs(2);

type Fallible = Result<(), Box<dyn Error>>;

fn parameters() -> AttachParams {
    AttachParams::interactive_tty().container(CONTAINER)
}

/// Types `text`, and then Enter.
pub(super) fn enter(api: &Api<Pod>, pod: &str, text: &str) -> Result<(), String> {
    let typed = cluster::ask(async {
        let mut attached = api.attach(pod, &parameters().stdout(false)).await?;
        let mut keys = attached.stdin().ok_or("it takes no input")?;
        keys.write_all(input::encode(text, None).as_bytes()).await?;
        time::sleep(ENTER_DELAY).await;
        keys.write_all(b"\r").await?;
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
        let mut known = None;
        loop {
            let size = tcgetwinsize(io::stdout()).ok().map(|size| (size.ws_col, size.ws_row));
            if let Some((width, height)) = size.filter(|size| known.replace(*size) != Some(*size)) {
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

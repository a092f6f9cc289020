//! A server on loopback: this program, started again.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use burn::backend::{Cube, Flex};
use burn::remote::RemoteHost;
use burn::server::{CustomOpRegistry, RemoteServer, WebSocketTransport};
use burn::tensor::Device;

use crate::devices;

const ROLE: &str = "BURN_EXTRA_OPS_TEST_SERVER";
/// A client has one session for each of a server's devices, and some tests end many.
const SESSIONS: usize = 32;

pub fn serve_if_asked() {
    let Ok(role) = std::env::var(ROLE) else { return };
    let on = |backend| RemoteServer::new(vec![devices::choose(Some(backend)).unwrap().1; SESSIONS]);
    let server = match role.as_str() {
        "flex" => {
            let mut ops = CustomOpRegistry::<Flex>::new();
            burn_extra_ops::register_ops(&mut ops);
            on("flex").with_custom_ops(ops)
        }
        "wgpu" => {
            let mut ops = CustomOpRegistry::<Cube>::new();
            burn_extra_ops::register_ops(&mut ops);
            on("wgpu").with_custom_ops(ops)
        }
        _ => on("flex"),
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    println!("ws://{}", listener.local_addr().unwrap());
    // The pipe closes however the tests end, so no server outlives them.
    std::thread::spawn(|| {
        std::io::stdin().read_to_end(&mut Vec::new()).ok();
        std::process::exit(0)
    });
    server.serve(WebSocketTransport::from_listener(listener)).unwrap();
    std::process::exit(0)
}

pub struct Server {
    process: Child,
    host: RemoteHost,
}

impl Server {
    /// `role` is a backend to serve with the ops, or `bare` for Flex without them.
    pub fn start(role: &str) -> Self {
        let mut process = Command::new(std::env::current_exe().unwrap())
            .envs([(ROLE, role), ("RUST_LOG", "off"), ("RUST_BACKTRACE", "0")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next();
        let url = url.expect("the server started").unwrap();
        // Burn remembers a session by its host, and a later server may get the same port.
        let host = RemoteHost::websocket(&url).with_credential(process.id().to_string());
        Self { process, host }
    }

    pub fn device(&self, session: usize) -> Device {
        Device::remote_options(&self.host).device_index(session).init().unwrap()
    }

    /// Returns the messages of the server's panics.
    pub fn stop(&mut self) -> String {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
        self.process
            .stderr
            .take()
            .map(|log| std::io::read_to_string(log).unwrap())
            .unwrap_or_default()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        eprint!("{}", self.stop());
    }
}

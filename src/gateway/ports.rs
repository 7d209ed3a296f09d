//! Ports on the host's loopback that lead into the container.

use std::{io, net::Ipv4Addr, sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::{
    net::{TcpListener, TcpSocket},
    task::JoinSet,
    time::sleep,
};

use super::{pump, tunnel::Tunnel, upstream::LOOPBACK};
use crate::{
    config::PortMapping,
    error::{Kind, Result},
};

#[derive(Clone)]
pub struct Published {
    listeners: Arc<Vec<TcpListener>>,
    container: u16,
}

impl Published {
    /// Browsers try `::1` first for `localhost`, so that is taken too where there is one.
    pub fn bind(ports: PortMapping) -> Result<Self> {
        let mut listeners = Vec::new();
        for address in LOOPBACK {
            let listen = || {
                let socket = if address.is_ipv4() {
                    TcpSocket::new_v4()
                } else {
                    TcpSocket::new_v6()
                }?;
                socket.set_reuseaddr(true)?;
                socket.bind((address, ports.host).into())?;
                socket.listen(1024)
            };
            match listen() {
                Ok(listener) => listeners.push(listener),
                Err(cause)
                    if address == Ipv4Addr::LOCALHOST
                        || cause.kind() == io::ErrorKind::AddrInUse =>
                {
                    let spare = if ports.host < 1024 {
                        8080
                    } else {
                        ports.host.wrapping_add(1).max(1024)
                    };
                    return Err(Kind::Io
                        .error(format!("cannot listen on port {} of this machine: {cause}", ports.host))
                        .hint(format!(
                            "stop the program or session that has it, or choose another: ports \"{spare}:{}\"",
                            ports.container
                        )));
                }
                Err(_) => {}
            }
        }
        Ok(Self {
            listeners: Arc::new(listeners),
            container: ports.container,
        })
    }

    /// Between one tunnel and the next, connections wait in the listener's queue.
    pub async fn serve(self, tunnel: Tunnel) {
        join_all(
            self.listeners
                .iter()
                .map(|listener| self.accept(listener, &tunnel)),
        )
        .await;
    }

    async fn accept(&self, listener: &TcpListener, tunnel: &Tunnel) {
        let mut connections = JoinSet::new();
        loop {
            match listener.accept().await {
                Ok((client, _)) => {
                    if let (Ok(()), Some(stream)) =
                        (client.set_nodelay(true), tunnel.open(self.container))
                    {
                        connections.spawn(pump::join(client, stream));
                    }
                }
                // Most likely there are no file descriptors to spare just now.
                Err(_) => sleep(Duration::from_millis(50)).await,
            }
            while connections.try_join_next().is_some() {}
        }
    }
}

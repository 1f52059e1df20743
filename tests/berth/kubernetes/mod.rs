//! Berth beside a real kube-apiserver and etcd. No kubelet or controller runs, so the tests play their parts.

mod admission;
#[cfg(feature = "bridge")]
mod bridge;
mod dumps;

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Command, Stdio},
};

use rcgen::KeyPair;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Output, Port, Process, eventually, finish, objects::Manifests, program};

struct ApiServer {
    // The processes come first, so that they end before their folder and their ports are given up.
    api_server: Process,
    etcd: Process,
    kubectl: PathBuf,
    token: String,
    port: Port,
    _etcd_ports: [Port; 2],
    folder: TempDir,
}

impl ApiServer {
    /// `None` if the test is skipped, for want of a program.
    async fn start() -> Option<Self> {
        let [etcd, api_server, kubectl] = [program("etcd")?, program("kube-apiserver")?, program("kubectl")?];
        let folder = TempDir::new().unwrap();
        let spawn = |program: PathBuf, flags: &[String]| {
            let log = File::create(folder.path().join(program.file_name().unwrap()).with_extension("log")).unwrap();
            let mut command = Command::new(program);
            command.args(flags).current_dir(folder.path());
            Process::spawn(command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log))
        };

        let etcd_ports = [Port::reserve(), Port::reserve()];
        let [clients, peers] = etcd_ports.each_ref().map(|port| format!("http://{}", port.address()));
        let etcd = spawn(
            etcd,
            &[
                "--data-dir=etcd".into(),
                "--unsafe-no-fsync".into(),
                format!("--listen-client-urls={clients}"),
                format!("--advertise-client-urls={clients}"),
                format!("--listen-peer-urls={peers}"),
                format!("--initial-advertise-peer-urls={peers}"),
                format!("--initial-cluster=default={peers}"),
            ],
        );

        let port = Port::reserve();
        let token = format!("{:032x}", rand::random::<u128>());
        let key = KeyPair::generate().unwrap();
        fs::write(folder.path().join("tokens.csv"), format!("{token},test,test,system:masters\n")).unwrap();
        fs::write(folder.path().join("private.pem"), key.serialize_pem()).unwrap();
        fs::write(folder.path().join("public.pem"), key.public_key_pem()).unwrap();
        let api_server = spawn(
            api_server,
            &[
                format!("--etcd-servers={clients}"),
                format!("--secure-port={}", port.address().port()),
                "--bind-address=127.0.0.1".into(),
                "--advertise-address=127.0.0.1".into(),
                "--endpoint-reconciler-type=none".into(),
                "--cert-dir=certificates".into(),
                "--token-auth-file=tokens.csv".into(),
                "--anonymous-auth=false".into(),
                format!("--service-account-issuer=https://{}", port.address()),
                "--service-account-signing-key-file=private.pem".into(),
                "--service-account-key-file=public.pem".into(),
                "--service-cluster-ip-range=10.96.0.0/24".into(),
                // Without controllers, no namespace gets a service account and no node becomes ready.
                "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition".into(),
            ],
        );

        let mut server = Self { api_server, etcd, kubectl, token, port, _etcd_ports: etcd_ports, folder };
        eventually(async || server.is_ready().await, true).await;
        Some(server)
    }

    async fn is_ready(&mut self) -> bool {
        for (name, process) in [("etcd", &mut self.etcd), ("kube-apiserver", &mut self.api_server)] {
            if let Some(status) = process.status() {
                let log = fs::read_to_string(self.folder.path().join(name).with_extension("log")).unwrap();
                panic!("{name} ended with {status}:\n{log}");
            }
        }
        tokio::net::TcpStream::connect(self.port.address()).await.is_ok()
            && self.kubectl(&["get", "--raw=/readyz"], "").await.code == 0
            && self.kubectl(&["get", "--raw=/api/v1/namespaces/default"], "").await.code == 0
    }

    /// It reads no kubeconfig, so it cannot reach any cluster of the developer's.
    async fn kubectl(&self, args: &[&str], stdin: &str) -> Output {
        let mut command = Command::new(&self.kubectl);
        command.current_dir(self.folder.path()).env_clear().env("HOME", self.folder.path());
        command.arg(format!("--server=https://{}", self.port.address())).arg(format!("--token={}", self.token));
        command.arg("--certificate-authority=certificates/apiserver.crt").args(args);
        finish(command, stdin).await
    }

    /// `line` is split at its spaces.
    async fn run(&self, line: &str) -> String {
        self.kubectl(&Vec::from_iter(line.split(' ')), "").await.success()
    }

    async fn try_create(&self, flags: &[&str], manifests: impl Manifests) -> Output {
        self.kubectl(&[&["create", "--validate=false", "--filename=-"], flags].concat(), &manifests.text()).await
    }

    async fn create(&self, manifests: impl Manifests) {
        self.try_create(&[], manifests).await.success();
    }
}

/// Each container's name, image and resources, which is all that Berth keeps of it.
fn containers(pod: &Value) -> Vec<[&Value; 4]> {
    let lists = ["containers", "initContainers"].map(|list| pod["spec"][list].as_array());
    let all = lists.into_iter().flatten().flatten();
    all.map(|it| [&it["name"], &it["image"], &it["resources"]["requests"], &it["resources"]["limits"]]).collect()
}

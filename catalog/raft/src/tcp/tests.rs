use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use bytes::BytesMut;
use futures::future::{join_all, pending};
use hmac::KeyInit;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_util::codec::{Decoder, Encoder};

use super::frame::{Frame, Hmac, Kind, PIECE_BYTES, Seal};
use super::handshake::{GREETING_BYTES, MAGIC};
use super::*;

const KEY: &[u8] = b"correct horse battery staple";

fn self_signed() -> Tls {
    let made = rcgen::generate_simple_self_signed(["node".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    Tls::new(vec![made.cert.der().clone()], key).unwrap()
}

fn bind(key: &[u8], tls: Option<Tls>) -> TcpTransport {
    TcpTransport::bind(([127, 0, 0, 1], 0).into(), key, tls).unwrap()
}

fn echo(key: &[u8], tls: Option<Tls>) -> TcpTransport {
    let transport = bind(key, tls);
    transport.listen(Arc::new(|request| Box::pin(async { request })));
    transport
}

/// The reply, or the class of the error with its message.
async fn outcome(from: &TcpTransport, to: SocketAddr, request: &str) -> String {
    match from.call(&to.to_string(), request.to_owned().into()).await {
        Ok(reply) => String::from_utf8(reply.into()).unwrap(),
        Err(CallError::NotSent(error)) => format!("not sent: {error}"),
        Err(CallError::Lost(error)) => format!("lost: {error}"),
        Err(CallError::Refused(error)) => format!("refused: {error}"),
    }
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(started.elapsed() < Duration::from_secs(60));
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

async fn until_warned(transport: &TcpTransport, words: &str) {
    until(async || transport.endpoint.recent_warnings.lock().keys().any(|warning| warning.contains(words))).await;
}

/// Serves each connection to a new port with `relay`, which also gets a connection to `target`.
async fn proxy<F>(target: SocketAddr, relay: impl Fn(TcpStream, TcpStream) -> F + Send + 'static) -> SocketAddr
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((caller, _)) = listener.accept().await {
            let callee = TcpStream::connect(target).await.unwrap();
            tokio::spawn(relay(caller, callee));
        }
    });
    address
}

/// Passes on what `edit` leaves of each read.
async fn pump(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    edit: impl Fn(&mut Vec<u8>),
) -> io::Result<()> {
    let mut bytes = Vec::with_capacity(1 << 16);
    while from.read_buf(&mut bytes).await? > 0 {
        edit(&mut bytes);
        to.write_all(&bytes).await?;
        bytes.clear();
    }
    to.shutdown().await
}

/// A proxy that shows `edit` the bytes of both directions.
async fn editing_proxy(target: SocketAddr, edit: impl Fn(&mut Vec<u8>) + Clone + Send + Sync + 'static) -> SocketAddr {
    proxy(target, move |caller, callee| {
        let ((requests, to_caller), (replies, to_callee)) = (caller.into_split(), callee.into_split());
        let both =
            futures::future::try_join(pump(requests, to_callee, edit.clone()), pump(replies, to_caller, edit.clone()));
        async { both.await.map(drop) }
    })
    .await
}

#[tokio::test]
async fn concurrent_calls_of_every_size_get_their_own_replies() {
    for tls in [|| None, || Some(self_signed())] as [fn() -> Option<Tls>; 2] {
        let (caller, callee) = (bind(KEY, tls()), echo(KEY, tls()));
        let sizes = [0, PIECE_BYTES - 1, PIECE_BYTES, PIECE_BYTES + 1, 3 * PIECE_BYTES, 200_000];
        let requests: Vec<Bytes> =
            sizes.into_iter().chain(1..1500).map(|size| (0..size).map(|at| (at * 31 + size) as u8).collect()).collect();
        let address = callee.address().to_string();
        let replies = join_all(requests.iter().map(|request| caller.call(&address, request.clone()))).await;
        assert!(replies.into_iter().map(Result::unwrap).eq(requests));
    }
}

#[tokio::test]
async fn a_call_may_come_from_a_thread_with_no_runtime() {
    let (caller, callee) = (bind(KEY, None), echo(KEY, None));
    let address = callee.address();
    let (done, reply) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || done.send(futures::executor::block_on(outcome(&caller, address, "hello"))));
    assert_eq!(reply.await.unwrap(), "hello");
}

#[tokio::test]
async fn smaller_messages_overtake_a_large_one() {
    let (caller, callee) = (bind(KEY, Some(self_signed())), bind(KEY, Some(self_signed())));
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let seen = arrivals.clone();
    callee.listen(Arc::new(move |request| {
        seen.lock().push(request.len());
        Box::pin(async { Bytes::new() })
    }));
    let address = callee.address().to_string();
    caller.call(&address, Bytes::new()).await.unwrap();
    let sizes = [32 << 20, 1 << 20, 10];
    let replies = join_all(sizes.map(|size| caller.call(&address, vec![0; size].into()))).await;
    assert!(replies.iter().all(Result::is_ok));
    assert_eq!(*arrivals.lock(), [0, 10, 1 << 20, 32 << 20]);
}

#[tokio::test]
async fn an_error_says_whether_the_request_may_have_been_handled() {
    let (caller, callee) = (bind(KEY, None), bind(KEY, None));
    let address = callee.address();
    let early = outcome(&caller, address, "").await;
    assert_eq!(early, format!("not sent: cannot reach the node at {address}: it is starting"));

    let arrived = Arc::new(Notify::new());
    let announce = arrived.clone();
    callee.listen(Arc::new(move |request| {
        assert_ne!(request, "panic");
        announce.notify_one();
        Box::pin(pending())
    }));
    assert!(outcome(&caller, address, "panic").await.starts_with("lost: "));
    let (cut_off, ()) = tokio::join!(outcome(&caller, address, "wait"), async {
        arrived.notified().await;
        callee.close();
    });
    assert!(cut_off.starts_with("lost: "), "{cut_off}");

    let callee = echo(KEY, None);
    caller.close();
    assert!(outcome(&caller, callee.address(), "").await.ends_with("this node is stopping"));
}

#[tokio::test]
async fn a_silent_connection_is_dropped_and_made_anew_while_a_slow_call_goes_on() {
    let (caller, callee) = (bind(KEY, None), bind(KEY, None));
    let release = Arc::new(Notify::new());
    let released = release.clone();
    callee.listen(Arc::new(move |request| {
        let released = released.clone();
        Box::pin(async move {
            if request == "slow" {
                released.notified().await;
            }
            request
        })
    }));
    let is_cut = Arc::new(AtomicBool::new(false));
    let cut = is_cut.clone();
    let swallow = move |bytes: &mut Vec<u8>| bytes.retain(|_| !cut.load(Ordering::Relaxed));
    let relayed = editing_proxy(callee.address(), swallow).await;

    let (slow, ()) = tokio::join!(outcome(&caller, callee.address(), "slow"), async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        assert_eq!(outcome(&caller, relayed, "before").await, "before");
        is_cut.store(true, Ordering::Relaxed);
        assert!(outcome(&caller, relayed, "during").await.starts_with("lost: "));
        is_cut.store(false, Ordering::Relaxed);
        assert_eq!(outcome(&caller, relayed, "after").await, "after");
        release.notify_one();
    });
    assert_eq!(slow, "slow");
}

#[tokio::test]
async fn a_mismatch_is_named_on_both_sides() {
    let tls = || Some(self_signed());
    for (caller, callee, caller_hears, callee_hears) in [
        (bind(b"another", None), echo(KEY, None), "another cluster key", "another cluster key"),
        (bind(b"another", tls()), echo(KEY, tls()), "another cluster key", "another cluster key"),
        (bind(KEY, None), echo(KEY, tls()), "it has a TLS certificate", "it has no TLS certificate"),
        (bind(KEY, tls()), echo(KEY, None), "it has no TLS certificate", "it has a TLS certificate"),
    ] {
        let heard = outcome(&caller, callee.address(), "").await;
        assert!(heard.starts_with("refused: ") && heard.contains(caller_hears), "{heard}");
        until_warned(&callee, callee_hears).await;
    }
}

#[tokio::test]
async fn another_version_is_refused_and_a_greeting_cannot_be_altered() {
    let (caller, callee) = (bind(KEY, None), echo(KEY, None));
    for (versions, reason) in [([0, 7, 0, 9], "it speaks versions 7 to 9"), ([0, 1, 0, 9], "another cluster key")] {
        let claim = move |bytes: &mut Vec<u8>| {
            if bytes.starts_with(&MAGIC) {
                bytes[8..12].copy_from_slice(&versions);
            }
        };
        let heard = outcome(&caller, editing_proxy(callee.address(), claim).await, "").await;
        assert!(heard.starts_with("refused: ") && heard.contains(reason), "{heard}");
        until_warned(&callee, reason).await;
    }
}

#[tokio::test]
async fn the_key_is_never_sent_and_tls_hides_the_messages() {
    for tls in [None, Some(self_signed())] {
        let (caller, callee) = (bind(KEY, tls.clone()), echo(KEY, tls.clone()));
        let wire = Arc::new(Mutex::new(Vec::new()));
        let tap = wire.clone();
        let relayed = editing_proxy(callee.address(), move |bytes| tap.lock().extend_from_slice(bytes)).await;
        assert_eq!(outcome(&caller, relayed, "some rows").await, "some rows");
        let shows = |bytes: &[u8]| memchr::memmem::find(&wire.lock(), bytes).is_some();
        assert_eq!((shows(KEY), shows(b"some rows")), (false, tls.is_none()));
    }
}

#[tokio::test]
async fn an_altered_request_is_not_handled() {
    let (caller, callee) = (bind(KEY, None), bind(KEY, None));
    let handled = Arc::new(AtomicUsize::new(0));
    let count = handled.clone();
    callee.listen(Arc::new(move |request| {
        count.fetch_add(1, Ordering::Relaxed);
        Box::pin(async { request })
    }));
    let alter = |bytes: &mut Vec<u8>| {
        if let Some(at) = memchr::memmem::find(bytes, b"pay 100") {
            bytes[at + 4] = b'9';
        }
    };
    let relayed = editing_proxy(callee.address(), alter).await;
    assert!(outcome(&caller, relayed, "pay 100").await.starts_with("lost: "));
    until_warned(&callee, "altered").await;
    assert_eq!(handled.load(Ordering::Relaxed), 0);
}

#[tokio::test]
async fn a_proxy_that_opens_tls_fails_the_proof() {
    let (caller, callee) = (bind(KEY, Some(self_signed())), echo(KEY, Some(self_signed())));
    let relayed = proxy(callee.address(), async |mut caller, mut callee| {
        let mut greeting = [0; GREETING_BYTES];
        caller.read_exact(&mut greeting).await?;
        callee.write_all(&greeting).await?;
        callee.read_exact(&mut greeting).await?;
        caller.write_all(&greeting).await?;
        let tls = self_signed();
        let ((mut caller, _), (mut callee, _)) = (tls.accept(caller).await?, tls.connect(callee).await?);
        tokio::io::copy_bidirectional(&mut caller, &mut callee).await.map(drop)
    });
    let heard = outcome(&caller, relayed.await, "").await;
    assert!(heard.starts_with("refused: ") && heard.contains("cluster key"), "{heard}");
}

#[tokio::test]
async fn a_stray_client_is_told_what_it_has_reached() {
    let callee = echo(KEY, None);
    let ssl_request_then_startup = b"\0\0\0\x08\x04\xd2\x16\x2f\0\0\0\x10\0\x03\0\0user\0x\0\0";
    for (request, start, warning) in [
        (&b"GET / HTTP/1.1\r\n\r\n"[..], "HTTP/1.0 400", "not a Fulmar node"),
        (ssl_request_then_startup, "NE", "an SQL client"),
    ] {
        let (mut stream, mut answer) = (TcpStream::connect(callee.address()).await.unwrap(), Vec::new());
        stream.write_all(request).await.unwrap();
        stream.read_to_end(&mut answer).await.unwrap();
        drop(stream);
        let answer = String::from_utf8_lossy(&answer);
        assert!(answer.starts_with(start) && answer.contains("--cluster-listen"), "{answer}");
        until_warned(&callee, warning).await;
    }
}

/// Both ends of a new stream.
async fn stream(from: &TcpTransport, to: &TcpTransport, address: SocketAddr) -> [Box<dyn ByteStream>; 2] {
    [from.connect(&address.to_string()).await.unwrap(), to.incoming().recv().await.unwrap()]
}

#[tokio::test]
async fn a_stream_carries_bytes_both_ways_beside_calls() {
    for tls in [None, Some(self_signed())] {
        let (caller, callee) = (bind(KEY, tls.clone()), echo(KEY, tls));
        let [near, far] = stream(&caller, &callee, callee.address()).await;
        let sent: Vec<u8> = (0..251).collect::<Vec<_>>().repeat(12_000);
        let ((mut replies, mut requests), (from, to)) = (tokio::io::split(near), tokio::io::split(far));
        let send = async {
            requests.write_all(&sent[..7]).await?;
            requests.write_all(&[]).await?;
            // Vectored, and cut within a part.
            requests.write_all_buf(&mut bytes::Buf::chain(&sent[7..100_000], &sent[100_000..])).await?;
            requests.shutdown().await
        };
        let mut received = Vec::new();
        tokio::try_join!(send, pump(from, to, |_| {}), replies.read_to_end(&mut received)).unwrap();
        assert!(received == sent);
        assert_eq!(outcome(&caller, callee.address(), "a call").await, "a call");
    }
}

#[tokio::test]
async fn a_stream_needs_the_key() {
    for tls in [None, Some(self_signed())] {
        let (caller, callee) = (bind(b"another", tls.clone()), bind(KEY, tls));
        let refusal = caller.connect(&callee.address().to_string()).await.err().unwrap();
        assert!(refusal.to_string().contains("another cluster key"), "{refusal}");
        until_warned(&callee, "another cluster key").await;
        let mut incoming = callee.incoming();
        callee.close();
        assert!(incoming.recv().await.is_none());
    }
}

#[tokio::test]
async fn a_stream_that_is_altered_or_cut_short_is_an_error() {
    for tls in [None, Some(self_signed())] {
        for is_altered in [true, false] {
            let (caller, callee) = (bind(KEY, tls.clone()), bind(KEY, tls.clone()));
            let is_armed = Arc::new(AtomicBool::new(false));
            let armed = is_armed.clone();
            let alter =
                move |bytes: &mut Vec<u8>| *bytes.last_mut().unwrap() ^= u8::from(armed.load(Ordering::Relaxed));
            let [mut near, mut far] = stream(&caller, &callee, editing_proxy(callee.address(), alter).await).await;
            is_armed.store(is_altered, Ordering::Relaxed);
            near.write_all(b"pay 100").await.unwrap();
            near.flush().await.unwrap();
            drop(near);
            let mut received = Vec::new();
            let error = far.read_to_end(&mut received).await.unwrap_err();
            let expected = match is_altered {
                true => (io::ErrorKind::InvalidData, &b""[..]),
                false => (io::ErrorKind::UnexpectedEof, &b"pay 100"[..]),
            };
            assert_eq!((error.kind(), &received[..]), expected);
        }
    }
}

#[test]
fn a_frame_that_is_changed_dropped_or_repeated_is_noticed() {
    let seal = || Seal::new(Some(Hmac::new_from_slice(KEY).unwrap()));
    let frame = Frame { kind: Kind::Request, call: 7, message_bytes: 4, piece: "rows".into() };
    let (mut sender, mut wire) = (seal(), BytesMut::new());
    (0..2).for_each(|_| sender.encode(frame.clone(), &mut wire).unwrap());
    let (first, second) = wire.split_at(wire.len() / 2);
    let accepted = |bytes: &[u8]| {
        let (mut receiver, mut input) = (seal(), BytesMut::from(bytes));
        std::iter::from_fn(|| receiver.decode(&mut input).ok()?).inspect(|got| assert_eq!(*got, frame)).count()
    };
    assert_eq!([accepted(&wire), accepted(second), accepted(&[first, first].concat())], [2, 0, 1]);
    for bit in 0..first.len() * 8 {
        let mut altered = wire.to_vec();
        altered[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(accepted(&altered), 0, "bit {bit}");
    }
}

"""A Kubernetes node with no container engine: pods are plain processes, and ports are forwarded."""

import asyncio
import base64
import json
import os
import re
import ssl
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import kr8s.asyncio
from aiohttp import web
from kr8s.asyncio.objects import Node, Secret

PORT = 10250


async def forward_port(request):
    """The kubelet's protocol: a byte names the channel, and each channel opens with the port."""
    port = int(request.query["port"])
    socket = web.WebSocketResponse(max_msg_size=0, compress=False)
    await socket.prepare(request)
    for channel in (b"\0", b"\1"):
        await socket.send_bytes(channel + port.to_bytes(2, "little"))
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def answer():
        while data := await reader.read(2**15):  # As the kubelet; kr8s refuses over 64 KiB.
            await socket.send_bytes(b"\0" + data)
        await socket.close()

    answering = asyncio.create_task(answer())
    async for message in socket:
        writer.write(message.data[1:])
    answering.cancel()
    writer.close()
    return socket


async def start_pod(api, pod, address):
    (container,), (volume,) = pod.spec.containers, pod.spec.volumes
    secret = await Secret.get(volume.secret.secretName, namespace=pod.namespace)
    Path(pod.name).mkdir()
    for item in volume.secret["items"]:
        Path(pod.name, item.path).write_bytes(base64.b64decode(secret.raw["data"][item.key]))
    with open("/etc/hosts", "a") as hosts:
        hosts.write(
            f"{address} {pod.labels['dask.org/cluster-name']}-scheduler.{pod.namespace}.svc\n"
        )
    binding = {"metadata": {"name": pod.name}, "target": {"name": "node"}}
    url = f"pods/{pod.name}/binding"
    async with api.call_api("POST", url=url, namespace=pod.namespace, content=json.dumps(binding)):
        pass
    variables = {each.name: each.value for each in container.env}
    command = [re.sub(r"\$\((\w+)\)", lambda m: variables[m[1]], each) for each in container.args]
    mount = 'mkdir -p "$1" && mount --bind "$0" "$1" && shift && exec "$@"'
    target = container.volumeMounts[0].mountPath
    return subprocess.Popen(
        ["unshare", "--mount", "sh", "-c", mount, pod.name, target, *command],
        env=os.environ | variables,
    )


async def report_if_ready(pod, address):
    if probe := pod.spec.containers[0].get("readinessProbe"):
        ports = {port.name: port.containerPort for port in pod.spec.containers[0].ports}
        (await asyncio.open_connection(address, ports[probe.tcpSocket.port]))[1].close()
        status = {"name": pod.spec.containers[0].name, "ready": True}
        await pod.patch({"status": {"containerStatuses": [status]}}, subresource="status")


async def main(address):
    api = await kr8s.asyncio.api()
    status = {
        "addresses": [{"type": "InternalIP", "address": address}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": PORT}},
    }
    await (await Node({"metadata": {"name": "node"}, "status": status})).create()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain("api/apiserver.crt", "api/apiserver.key")
    application = web.Application()
    application.router.add_get("/portForward/{namespace}/{pod}", forward_port)
    await (runner := web.AppRunner(application)).setup()
    await web.TCPSite(runner, address, PORT, ssl_context=context).start()
    running = {}
    while True:
        async for pod in api.get("pods", namespace=kr8s.ALL):
            with suppress(kr8s.NotFoundError, ConnectionRefusedError):
                if pod.metadata.get("deletionTimestamp"):
                    running[pod.name].terminate()
                elif pod.name not in running:
                    running[pod.name] = await start_pod(api, pod, address)
                elif not pod.status.get("containerStatuses"):
                    await report_if_ready(pod, address)
        await asyncio.sleep(1)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))

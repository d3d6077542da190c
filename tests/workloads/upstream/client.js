// client.js ADDRESS...: asks each over and over; prints median round trips on SIGUSR2.
const net = require("net");

const roundTrips = {};
for (const address of process.argv.slice(2)) {
	const [host, port] = address.split(":");
	const socket = net.connect(port, host, ask);
	let start;

	function ask() {
		start = process.hrtime.bigint();
		socket.write("request\n");
	}
	roundTrips[address] = [];
	socket.on("data", () => {
		roundTrips[address].push(Number(process.hrtime.bigint() - start));
		ask();
	});
}
process.on("SIGUSR2", () => {
	const median = (times) => times.sort((a, b) => a - b)[times.length >> 1];
	const medians = Object.entries(roundTrips).map(([address, all]) => [address, median(all)]);

	console.log("medians", JSON.stringify(Object.fromEntries(medians)));
});
console.log("ready");

const container = document.getElementById("igv");

window.browserReady = fetch("config.json")
  .then((response) => response.json())
  .then((config) => igv.createBrowser(container, { ...config, loadDefaultGenomes: false, search: false }));

window.browserReady.catch((error) => {
  container.textContent = `The tracks could not be shown: ${error.message}`;
});

for (const button of document.querySelectorAll(".derive button.copy[hidden]")) {
  const label = button.textContent;
  button.hidden = !navigator.clipboard;
  button.onclick = async () => {
    await navigator.clipboard.writeText(button.dataset.latex ?? button.parentNode.querySelector("code").textContent);
    button.textContent = button.dataset.done;
    setTimeout(() => (button.textContent = label), 1200);
  };
}

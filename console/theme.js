// Light or dark: the system's, until the user chooses.

const root = document.documentElement;
const button = document.getElementById("theme");
const systemDark = matchMedia("(prefers-color-scheme: dark)");

const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : systemDark.matches);

function show() {
  const chosen = localStorage.getItem("theme");
  if (chosen) root.dataset.theme = chosen;
  button.textContent = isDark() ? "Light" : "Dark";
  button.ariaLabel = `Switch to the ${button.textContent.toLowerCase()} theme`;
  dispatchEvent(new Event("themechange"));
}

export function switchTheme() {
  localStorage.setItem("theme", isDark() ? "light" : "dark");
  show();
}

/** One of theme.css's colours as it is now, for a canvas. */
export function colour(name, alpha = 1) {
  const probe = root.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const [red, green, blue] = getComputedStyle(probe).color.match(/\d+/g);
  probe.remove();
  return `rgba(${red}, ${green}, ${blue}, ${alpha})`;
}

button.onclick = switchTheme;
systemDark.onchange = show;
show();

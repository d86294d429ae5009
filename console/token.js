// The API's token, which the browser keeps for this tab only and never puts in an address.

const dialog = document.getElementById("login");
const form = dialog.querySelector("form");
let answer = null; // The promise of a dialog that is open.

export function authorization() {
  const token = sessionStorage.getItem("token");
  return token ? { Authorization: `Bearer ${token}` } : {};
}

/** Resolves once there is another token to try than the one in `refused`. */
export function askForToken(refused) {
  if (refused.Authorization !== authorization().Authorization) return Promise.resolve();
  answer ??= new Promise((resolve) => {
    document.getElementById("login-problem").textContent = refused.Authorization
      ? "That token is wrong."
      : "";
    form.onsubmit = (event) => {
      event.preventDefault();
      // A header cannot carry other characters, and no token has them.
      sessionStorage.setItem("token", form.elements.token.value.trim().replace(/[^!-~]/g, "%"));
      form.reset();
      answer = null;
      dialog.close();
      resolve();
    };
    dialog.showModal();
  });
  return answer;
}

// There is nothing to see behind it.
dialog.addEventListener("close", () => answer && !dialog.open && dialog.showModal());

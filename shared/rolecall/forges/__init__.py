"""GitHub, GitLab and Gitea behind one interface. A new forge is a module, and a line in `KINDS`."""

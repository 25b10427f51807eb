import{Ct as e,Dt as x,M,Nn as r,St as i,T,Vt as o,_,_t as c,at as l,b,dt as d,h,mr as p,mt as m,n,ur as g,w,wt as v,y}from"./index-Cj2lqEbt.js";import{n as u,t}from"./source-D_Av7bhq.js";import{t as S}from"./Review-BV7o7emE.js";import{n as C,t as s}from"./ReadOnly-ODk-2bak.js";import{t as a}from"./SaveBar-TEgHjPD7.js";import{t as E}from"./Snippet-JVeUve0b.js";var D=p(g(),1),O=r(),k={profile:{list:`/profiles`,route:`/v1/profiles`,title:`Profiles`,right:`publish`,role:`author`,blank:`apiVersion: slipway.dev/v1
kind: ClusterProfile
metadata:
  name: prod
spec:
  time_zone: Europe/Oslo
# Its Secrets may follow, each after a line of ---.
`},policy:{list:`/policies`,route:`/v1/policies`,title:`Rollout policies`,right:`policy`,role:`policy`,blank:`apiVersion: slipway.dev/v1
kind: RolloutPolicy
metadata:
  name: default
spec:
  waves:
    - {name: canary, selector: {matchLabels: {env: dev}}, soak: 10m}
    - {name: rest, batch: 25%, approval: manual}
`}};function A(){return O.jsx(f,{kind:`profile`,name:v({from:`/edit/profile`}).name})}function j(){return O.jsx(f,{kind:`policy`,name:v({from:`/edit/policy`}).name})}function f({kind:e,name:x}){let{list:r,title:T,right:o,role:c,blank:d}=k[e],[h,p,m]=[l(e,x,d),M(o),C(e,x)];return O.jsxs(_,{title:x??`New ${e}`,under:O.jsx(i,{to:r,children:T}),children:[O.jsx(s,{lock:m}),O.jsx(b,{query:h,children:M=>p&&!m?O.jsx(N,{kind:e,name:x,initial:M},x):x?O.jsx(E,{label:x,text:M}):O.jsxs(y,{children:[`Writing a `,e,` takes the role `,c,`.`]})})]})}function N({kind:M,name:r,initial:i}){let _=n(`${M} ${r??``}`,e=>M===`profile`?null:e),l=_.value??i,[b,p]=D.useState(),[g,v]=D.useState(),y=e(),C=x({queryKey:[`names`,M],queryFn:async()=>(await m(d.GET(k[M].route))).map(({metadata:e})=>e.name)}),s=new t(l).textAt([`metadata`,`name`]),E=s!==r&&C.data?.includes(s),A=e=>{v(void 0),p(e)};return O.jsxs(O.Fragment,{children:[E&&O.jsxs(T,{tone:`warn`,children:[`There is a `,M,` `,s,` already. Give this one another name.`]}),O.jsxs(h,{children:[O.jsx(u,{text:l,onChange:_.set,problems:g}),!b&&O.jsx(w,{problems:g})]}),O.jsx(a,{draft:_,children:O.jsx(o,{variant:`filled`,disabled:E,onClick:()=>void c(l).then(A),children:`Review the plan`})}),b&&O.jsx(S,{title:`Save the ${M}`,verb:`Save`,change:{files:[b]},onClose:()=>p(void 0),onProblems:v,onStarted:_.discard,onReleased:()=>void y({to:k[M].list})})]})}export{j as PolicyEditor,A as ProfileEditor};
import{$ as e,Kt as x,L as p,Rt as C,_,bt as a,ct as o,d,f,ht as g,kn as u,l,mt as c,n,nt as m,or as h,s,ur as i,xt as v,yt as y}from"./index-zDJaHy3u.js";import{n as b,t}from"./Bench-BUr7LVUG.js";import{n as S,r,t as w}from"./usePreview-CKrfAmj9.js";import{t as T}from"./values-Dzfy-_jD.js";import{t as E}from"./Review-DhGieklZ.js";import{t as D}from"./SaveBar-5Q14vgqJ.js";var O=i(h(),1),k=u(),A=`apiVersion: slipway.dev/v1
kind: Catalog
metadata:
  name: machines
spec:
  title: Machines
  use: exclusive
  fields:
    - key: ip
      type: string
      title: Address
      span: 2
      format: ipv4
      unique: true
`;function j(){let{name:e}=v({from:`/edit/catalog`}),[x,C]=[m(`catalog`,e,A),p(`publish`)];return k.jsx(l,{title:e?`Fields of ${e}`:`New catalog`,under:e?k.jsx(y,{to:`/catalogs/$name`,params:{name:e},children:e}):k.jsx(y,{to:`/catalogs`,children:`Catalogs`}),children:C?k.jsx(f,{query:x,children:x=>k.jsx(M,{stored:e,initial:x},e)}):k.jsx(d,{children:`Writing a catalog takes the role author.`})})}function M({stored:p,initial:d}){let u=n(`catalog ${p??``}`),l=u.value??d,[m,h]=O.useState({}),[i,v]=O.useState(),[y,A]=[e().data,a()],j=S({text:l,values:T(m)},async({text:e,values:x})=>g(o.POST(`/v1/previews/record`,{body:{draft:await c(e),record:{name:``,values:x}}}))),M=new b(l).textAt([`metadata`,`name`]),N=M!==p&&y?.some(({metadata:e})=>e.name===M);return k.jsxs(k.Fragment,{children:[N&&k.jsxs(_,{tone:`warn`,children:[`There is a catalog `,M,` already. Give this one another name.`]}),k.jsxs(`div`,{className:`split`,children:[k.jsx(t,{text:l,onChange:u.set,schema:`fields`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1,fixed:!!p},{label:`Title`,path:[`spec`,`title`],span:2},{label:`Use`,path:[`spec`,`use`],span:1,choices:[`exclusive`,`shared`],fixed:!!p}],preview:j.data}),k.jsx(s,{title:`Preview of the record form`,children:k.jsx(f,{query:j,children:e=>e.entries?.length?k.jsx(r,{entries:e.entries,values:m,errors:w(e),onChange:(e,x)=>h({...m,[e]:x})}):k.jsx(x,{c:`dimmed`,children:`There are no fields to show.`})})})]}),k.jsx(D,{draft:u,children:k.jsx(C,{variant:`filled`,disabled:N,onClick:()=>void c(l).then(v),children:`Review the plan`})}),i&&k.jsx(E,{title:`Save ${M}`,verb:`Save`,change:{files:[i]},onClose:()=>v(void 0),onStarted:u.discard,onReleased:()=>void A({to:`/catalogs/$name`,params:{name:M}})})]})}export{j as CatalogEditor};